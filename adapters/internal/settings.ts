import { isBlank, type JsonObject } from "../util/json.js"
import type { Losses } from "./losses.js"

/**
 * The request's simple settings. One that the client did not send is absent: parsing fills in no defaults.
 */
export interface Settings {
  maxTokens?: number
  minTokens?: number
  temperature?: number
  topP?: number
  topK?: number
  minP?: number
  seed?: number
  presencePenalty?: number
  frequencyPenalty?: number
  repeatPenalty?: number
  /** How many of the last tokens `repeatPenalty` looks at. -1 means all. */
  repeatWindow?: number
  /** DRY ("don't repeat yourself") penalises a token that would extend a repeated sequence. */
  dryMultiplier?: number
  dryBase?: number
  dryAllowedLength?: number
  dryWindow?: number
  drySequenceBreakers?: string[]
  /** XTC ("exclude top choices") sometimes removes every token above the threshold, except the least likely of them. */
  xtcProbability?: number
  xtcThreshold?: number
  /** Once the answer has taken this long, it ends with its current line. */
  maxDecodeMs?: number
  stop?: string[]
  ignoreEos?: boolean
  /** How many answers to write. */
  choices?: number
  /** Asks for log probabilities, with this many alternatives for each token. */
  logprobs?: number
  logitBias?: Record<string, number>
  /** A GBNF grammar. */
  grammar?: string
  /** The answer must be one of these texts, bare. */
  answers?: string[]
  /** Variables for the chat template. */
  templateArguments?: JsonObject
  /** Sends the messages' text without a chat template. */
  rawPrompt?: boolean
  /** Which of `formatted_prompt` and `token_ids` to send as named events. */
  annotations?: string[]
  /** Asks for events about the progress of prefill. */
  returnProgress?: boolean
  user?: string
  cacheKey?: string
  cachePrompt?: boolean
  cacheReuse?: number
  cacheSalt?: string
  slot?: number
  /** Seconds for which the model stays loaded afterwards. A negative number means for ever. */
  keepAlive?: number
}

export type Setting = keyof Settings

/** A protocol's field name for each setting that it has. */
export type SettingNames<Field extends string = string> = Partial<Record<Setting, Field>>

interface SettingInfo {
  /** The name under which a loss is reported. */
  label: string
  /** Losing it cannot change the answer. */
  hint?: true
  /** Values that have no effect, so that dropping one is no loss. */
  neutral?: unknown[]
}

export const SETTINGS: Record<Setting, SettingInfo> = {
  maxTokens: { label: "max_tokens" },
  minTokens: { label: "min_tokens", neutral: [0] },
  temperature: { label: "temperature", neutral: [1] },
  topP: { label: "top_p", neutral: [1] },
  topK: { label: "top_k", neutral: [0, -1] },
  minP: { label: "min_p", neutral: [0] },
  seed: { label: "seed" },
  presencePenalty: { label: "presence_penalty", neutral: [0] },
  frequencyPenalty: { label: "frequency_penalty", neutral: [0] },
  repeatPenalty: { label: "repeat_penalty", neutral: [1] },
  repeatWindow: { label: "repeat_last_n", neutral: [64] },
  dryMultiplier: { label: "dry_multiplier", neutral: [0] },
  dryBase: { label: "dry_base", neutral: [1.75] },
  dryAllowedLength: { label: "dry_allowed_length", neutral: [2] },
  dryWindow: { label: "dry_penalty_last_n", neutral: [-1, 0] },
  // Clients send these even with DRY off. With it on, the loss of the multiplier is reported.
  drySequenceBreakers: { label: "dry_sequence_breakers", hint: true },
  xtcProbability: { label: "xtc_probability", neutral: [0] },
  xtcThreshold: { label: "xtc_threshold", neutral: [0.1] },
  maxDecodeMs: { label: "t_max_predict_ms", neutral: [0, -1] },
  stop: { label: "stop" },
  ignoreEos: { label: "ignore_eos", neutral: [false] },
  choices: { label: "n", neutral: [1] },
  logprobs: { label: "logprobs" },
  logitBias: { label: "logit_bias" },
  grammar: { label: "grammar" },
  answers: { label: "responseMimeType" },
  templateArguments: { label: "chat_template_kwargs" },
  rawPrompt: { label: "use_raw_prompt", neutral: [false] },
  annotations: { label: "annotations" },
  returnProgress: { label: "return_progress", hint: true, neutral: [false] },
  user: { label: "user", hint: true },
  cacheKey: { label: "prompt_cache_key", hint: true },
  cachePrompt: { label: "cache_prompt", hint: true },
  cacheReuse: { label: "n_cache_reuse", hint: true },
  cacheSalt: { label: "cache_salt", hint: true },
  slot: { label: "id_slot", hint: true },
  keepAlive: { label: "keep_alive", hint: true },
}

export function hasEffect(settings: Settings, setting: Setting): boolean {
  return !isBlank(settings[setting]) && !SETTINGS[setting].neutral?.includes(settings[setting])
}

/** Removes a setting that the target does not take, and reports it unless its value made no difference. */
export function dropSetting(settings: Settings, setting: Setting, losses: Losses): void {
  const { label, hint } = SETTINGS[setting]
  if (hasEffect(settings, setting)) losses.add(label, hint ? "ignored" : "dropped", "unsupported-setting")
  settings[setting] = undefined
}

/** The wire fields for those settings that `names` has a name for. */
export function writeSettings(settings: Settings, names: SettingNames): JsonObject {
  const wire: JsonObject = {}
  for (const key in settings) {
    const value = settings[key as Setting]
    const name = value !== undefined && names[key as Setting]
    if (name) wire[name] = value
  }
  return wire
}

/** The reverse of `writeSettings`, for wire fields whose types a schema has checked. */
export function readSettings(wire: JsonObject, names: SettingNames): Settings {
  const settings: JsonObject = {}
  for (const setting in names) {
    const value = wire[names[setting as Setting] as string]
    if (value != null) settings[setting] = value
  }
  return settings as Settings
}

/** Clients send zero or a negative number for "no limit". */
export function tokenCap(value: number | null | undefined): number | undefined {
  return value != null && value > 0 ? value : undefined
}
