import type { Protocol } from "../../internal/extra.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Setting, SettingNames } from "../../internal/settings.js"
import { replay, spellingOf } from "../../internal/spelling.js"
import type { Quirks } from "../../transform/quirks.js"
import type { JsonObject } from "../../util/json.js"
import type { LlamaCppFields, RequestExtensions } from "./types.js"

// What llama.cpp, vLLM and NVIDIA Dynamo add to OpenAI's requests, and their clients send.

type Field = keyof RequestExtensions | "return_progress" | "n_predict" | `nvext.${string}`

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

/** The fields for each setting that OpenAI lacks. Where a request has several of them, the first wins. */
const EXTENSIONS: Partial<Record<Setting, Field[]>> = {
  topK: ["top_k", "nvext.top_k"],
  minP: ["min_p"],
  repeatPenalty: ["repeat_penalty", "repetition_penalty", "nvext.repetition_penalty"],
  ...Object.fromEntries(Object.entries(LLAMACPP_SETTINGS).map(([setting, field]) => [setting, [field]])),
  minTokens: ["min_tokens"],
  ignoreEos: ["ignore_eos", "nvext.ignore_eos"],
  cachePrompt: ["cache_prompt"],
  cacheSalt: ["cache_salt", "nvext.cache_salt"],
  cacheReuse: ["n_cache_reuse"],
  slot: ["id_slot"],
  grammar: ["grammar"],
  templateArguments: ["chat_template_kwargs"],
  returnProgress: ["return_progress"],
  rawPrompt: ["nvext.use_raw_prompt"],
  annotations: ["nvext.annotations"],
}

/** Every extension field, by setting. Two of them stand for settings that OpenAI has too. */
export const EXTENSION_FIELDS = Object.entries({
  ...EXTENSIONS,
  maxTokens: ["n_predict"],
  temperature: ["nvext.greed_sampling"],
}) as [Setting, Field[]][]

/** A client of the provider's own protocol may send any extension, unless the provider refuses unknown fields. */
export function passesExtensions(protocol: Protocol, request: InternalRequest, quirks: Quirks): boolean {
  return request.protocol === protocol && !quirks.known_fields
}

/** The field in which a provider gets a setting that OpenAI lacks, if it gets that setting at all. */
export function extensionField(
  protocol: Protocol,
  request: InternalRequest,
  quirks: Quirks,
  setting: Setting,
): string | undefined {
  const fields = EXTENSIONS[setting]
  const accepted = fields?.find((field) => quirks.accepts?.includes(field))
  if (accepted || !fields || !passesExtensions(protocol, request, quirks)) return accepted
  const clientFields = spellingOf(protocol, request.extra, setting)?.fields
  return fields.find((field) => clientFields?.[field] !== undefined) ?? fields[0]
}

/** Sets fields in a body. A name such as `nvext.top_k` is a member of an object, which is copied. */
export function setFields(body: object, fields: JsonObject | undefined): void {
  const wire = body as JsonObject
  for (const field in fields) {
    if (fields[field] === undefined) continue
    const [key = field, member] = field.split(".")
    wire[key] = member ? { ...(wire[key] as object), [member]: fields[field] } : fields[field]
  }
}

export function addExtensions(
  protocol: Protocol,
  body: object,
  request: InternalRequest,
  quirks: Quirks,
): void {
  const passes = passesExtensions(protocol, request, quirks)
  if (!passes && !quirks.accepts) return
  for (const [setting] of EXTENSION_FIELDS) {
    const value = request.settings[setting]
    const own = passes && replay(protocol, request.extra, setting, value)
    const field = !own && value !== undefined && extensionField(protocol, request, quirks, setting)
    if (own) setFields(body, own)
    else if (field) setFields(body, { [field]: value })
  }
}

/** A route's setting names, with Mistral's name for the seed if the provider accepts it. */
export function withAcceptedSeed(names: SettingNames, { accepts }: Quirks): SettingNames {
  return accepts?.includes("random_seed") ? { ...names, seed: "random_seed" } : names
}
