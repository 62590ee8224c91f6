import type { Setting, SettingNames } from "../../internal/settings.js"
import type { LlamaCppFields, RequestExtensions } from "./types.js"

// What llama.cpp, vLLM and NVIDIA Dynamo add to OpenAI's requests, and their clients send.

export const LLAMACPP_SETTINGS = {
  repeatWindow: "repeat_last_n",
  dryMultiplier: "dry_multiplier",
  dryBase: "dry_base",
  dryAllowedLength: "dry_allowed_length",
  dryWindow: "dry_penalty_last_n",
  drySequenceBreakers: "dry_sequence_breakers",
  xtcProbability: "xtc_probability",
  xtcThreshold: "xtc_threshold",
  maxDecodeMs: "t_max_predict_ms",
} satisfies SettingNames<keyof LlamaCppFields>

/** The setting behind each field that a provider's `accepts` quirk can name. */
const SETTING_BY_FIELD: Partial<Record<keyof RequestExtensions, Setting>> = {
  top_k: "topK",
  min_p: "minP",
  repeat_penalty: "repeatPenalty",
  repetition_penalty: "repeatPenalty",
  min_tokens: "minTokens",
  ignore_eos: "ignoreEos",
  cache_prompt: "cachePrompt",
  cache_salt: "cacheSalt",
  n_cache_reuse: "cacheReuse",
  id_slot: "slot",
  grammar: "grammar",
  chat_template_kwargs: "templateArguments",
  ...Object.fromEntries(Object.entries(LLAMACPP_SETTINGS).map(([setting, field]) => [field, setting])),
}

export const EXTENSION_SETTINGS: Setting[] = [
  ...Object.values(SETTING_BY_FIELD),
  "rawPrompt",
  "annotations",
  "returnProgress",
]

export function acceptedExtensions(accepts: readonly string[] = []): SettingNames {
  const rows = Object.entries(SETTING_BY_FIELD).filter(([field]) => accepts.includes(field))
  return Object.fromEntries(rows.map(([field, setting]) => [setting, field]))
}

/** Mistral's name for the seed, if the provider accepts it. */
export function acceptedSeed(
  accepts: readonly string[] = [],
): SettingNames<keyof RequestExtensions> | undefined {
  return accepts.includes("random_seed") ? { seed: "random_seed" } : undefined
}
