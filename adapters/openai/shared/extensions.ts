import * as z from "zod"
import type { Protocol } from "../../internal/extra.js"
import type { InternalRequest } from "../../internal/request.js"
import { SETTINGS, type Setting, type SettingNames, tokenCap } from "../../internal/settings.js"
import { replay, spellingOf } from "../../internal/spelling.js"
import type { Quirks } from "../../transform/quirks.js"
import { type JsonObject, tryParse, unlessBlank } from "../../util/json.js"
import { anyObject, integer } from "../../util/validate.js"

// What llama.cpp, vLLM and NVIDIA Dynamo add to OpenAI's requests, and their clients send.

/** llama-server searches the whole vocabulary for each breaker, while other requests wait. */
const MOST_BREAKERS = 32

/** Clients of text-generation-webui and KoboldCpp write this list as JSON text, with or without its brackets. */
const breakers = z.preprocess(
  (value) =>
    typeof value === "string" ? (tryParse(value.startsWith("[") ? value : `[${value}]`) ?? value) : value,
  z.array(z.string()).max(MOST_BREAKERS),
)

/** A setting, the schema that reads it, and its fields. Where a request has several of them, the first wins. */
type Extension = [setting: Setting, schema: z.ZodType, ...fields: string[]]

const ONLY_IN_LLAMACPP: Extension[] = [
  ["repeatWindow", integer, "repeat_last_n"],
  ["dryMultiplier", z.number(), "dry_multiplier"],
  ["dryBase", z.number(), "dry_base"],
  ["dryAllowedLength", integer, "dry_allowed_length"],
  ["dryWindow", integer, "dry_penalty_last_n"],
  ["drySequenceBreakers", breakers, "dry_sequence_breakers"],
  ["xtcProbability", z.number(), "xtc_probability"],
  ["xtcThreshold", z.number(), "xtc_threshold"],
  ["maxDecodeMs", z.number(), "t_max_predict_ms"],
]

const NOT_IN_OPENAI: Extension[] = [
  ["topK", integer, "top_k", "nvext.top_k"],
  ["minP", z.number(), "min_p"],
  ["repeatPenalty", z.number(), "repeat_penalty", "repetition_penalty", "nvext.repetition_penalty"],
  ["minTokens", integer, "min_tokens"],
  ["ignoreEos", z.boolean(), "ignore_eos", "nvext.ignore_eos"],
  ["cachePrompt", z.boolean(), "cache_prompt"],
  ["cacheSalt", z.string(), "cache_salt", "nvext.cache_salt"],
  ["cacheReuse", integer, "n_cache_reuse"],
  ["slot", integer, "id_slot"],
  ["grammar", z.string().transform(unlessBlank), "grammar"],
  ["templateArguments", anyObject, "chat_template_kwargs"],
  ["returnProgress", z.boolean(), "return_progress"],
  ["rawPrompt", z.boolean(), "nvext.use_raw_prompt"],
  ["annotations", z.array(z.string()).transform(unlessBlank), "nvext.annotations"],
  ...ONLY_IN_LLAMACPP,
]

export const EXTENSIONS: Extension[] = [
  ...NOT_IN_OPENAI,
  ["maxTokens", integer.transform(tokenCap), "n_predict"],
  ["temperature", z.boolean().transform((greedy) => (greedy ? 0 : undefined)), "nvext.greed_sampling"],
]

export const LLAMACPP_SETTINGS = Object.fromEntries(
  ONLY_IN_LLAMACPP.map(([setting]) => [setting, SETTINGS[setting].label]),
)
const FIELDS_BY_SETTING = new Map(NOT_IN_OPENAI.map(([setting, , ...fields]) => [setting, fields]))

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
  const fields = FIELDS_BY_SETTING.get(setting)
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
  for (const [setting] of EXTENSIONS) {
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
