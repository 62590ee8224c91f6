import * as z from "zod"
import { mergeReasoning } from "../../../internal/reasoning.js"
import type { Reasoning } from "../../../internal/request.js"
import { type Settings, tokenCap } from "../../../internal/settings.js"
import { type Spellings, spelling } from "../../../internal/spelling.js"
import { type JsonObject, omit, pick, tryParse, unlessBlank } from "../../../util/json.js"
import { anyObject, check, integer, opt } from "../../../util/validate.js"
import { EXTENSION_FIELDS } from "../extensions.js"

const nvextSchema = z.looseObject({
  greed_sampling: opt(z.boolean()),
  use_raw_prompt: opt(z.boolean()),
  max_thinking_tokens: opt(integer),
  cache_salt: opt(z.string()),
  ignore_eos: opt(z.boolean()),
  top_k: opt(integer),
  repetition_penalty: opt(z.number()),
  annotations: opt(z.array(z.string())),
})

/** llama-server searches the whole vocabulary for each breaker, while other requests wait. */
const MOST_BREAKERS = 32

/** Clients of text-generation-webui and KoboldCpp write this list as JSON text, with or without its brackets. */
const breakers = z.preprocess(
  (value) =>
    typeof value === "string" ? (tryParse(value.startsWith("[") ? value : `[${value}]`) ?? value) : value,
  z.array(z.string()).max(MOST_BREAKERS),
)

const schema = z.object({
  top_k: opt(integer),
  min_p: opt(z.number()),
  repeat_penalty: opt(z.number()),
  repetition_penalty: opt(z.number()),
  repeat_last_n: opt(integer),
  dry_multiplier: opt(z.number()),
  dry_base: opt(z.number()),
  dry_allowed_length: opt(integer),
  dry_penalty_last_n: opt(integer),
  dry_sequence_breakers: opt(breakers),
  xtc_probability: opt(z.number()),
  xtc_threshold: opt(z.number()),
  t_max_predict_ms: opt(z.number()),
  return_progress: opt(z.boolean()),
  n_predict: opt(integer),
  min_tokens: opt(integer),
  ignore_eos: opt(z.boolean()),
  cache_prompt: opt(z.boolean()),
  cache_salt: opt(z.string()),
  n_cache_reuse: opt(integer),
  id_slot: opt(integer),
  grammar: opt(z.string()),
  chat_template_kwargs: opt(anyObject),
  nvext: opt(nvextSchema),
})

const FIELDS = Object.keys(schema.shape)

export interface Extensions {
  reasoning?: Reasoning
  /** The fields that `reasoning` came from. */
  reasoningFields?: JsonObject
  /** The spellings of the settings that were read. */
  spellings: Spellings
  nested: Record<string, JsonObject>
  /** The fields that are neither standard nor a known extension. */
  unknown?: JsonObject
}

/** Reads the fields that a route's own schema does not name, and adds their settings to `settings`. */
export function parseExtensions(fields: JsonObject | undefined, settings: Settings): Extensions {
  const spellings: Spellings = {}
  if (!fields || !Object.keys(fields).some((field) => FIELDS.includes(field)))
    return { spellings, nested: {}, unknown: fields }
  const wire = check(schema, fields)
  const { nvext = {}, chat_template_kwargs: kwargs = {} } = wire
  if (nvext.greed_sampling) settings.temperature = 0
  const templateArguments = unlessBlank(omit(kwargs, ["enable_thinking"]))
  const inNvext = Object.fromEntries(Object.entries(nvext).map(([key, value]) => [`nvext.${key}`, value]))
  const given: JsonObject = { ...pick(fields, FIELDS), ...inNvext, chat_template_kwargs: templateArguments }
  const parsed: JsonObject = {
    ...given,
    n_predict: tokenCap(wire.n_predict),
    grammar: unlessBlank(wire.grammar),
    dry_sequence_breakers: wire.dry_sequence_breakers,
    "nvext.greed_sampling": settings.temperature,
    "nvext.annotations": unlessBlank(nvext.annotations),
  }
  for (const [setting, names] of EXTENSION_FIELDS) {
    const sent = names.filter((name) => given[name] != null)
    if (sent[0] === undefined) continue
    const value = settings[setting] ?? parsed[sent[0]]
    Object.assign(settings, { [setting]: value })
    // A field whose value was not used, as `n_predict` beside `max_tokens`, is not sent on: the provider might obey it.
    const agreeing = sent.filter((name) => parsed[name] === value)
    spellings[setting] = spelling(pick(given, agreeing), value)
  }
  const enabled = typeof kwargs.enable_thinking === "boolean" ? kwargs.enable_thinking : undefined
  return {
    reasoning: mergeReasoning({ enabled, budget: nvext.max_thinking_tokens }),
    reasoningFields: {
      "chat_template_kwargs.enable_thinking": kwargs.enable_thinking,
      "nvext.max_thinking_tokens": nvext.max_thinking_tokens,
    },
    spellings,
    // `metadata_upload` names a URL for the provider to upload to. A request may never choose a host.
    nested: { nvext: omit(nvext, [...Object.keys(nvextSchema.shape), "metadata_upload"]) },
    unknown: omit(fields, FIELDS),
  }
}
