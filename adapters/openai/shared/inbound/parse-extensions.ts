import * as z from "zod"
import { mergeReasoning } from "../../../internal/reasoning.js"
import type { Reasoning } from "../../../internal/request.js"
import { readSettings, type Settings, tokenCap } from "../../../internal/settings.js"
import { copyWith } from "../../../util/copy-with.js"
import { type JsonObject, omit, pick, tryParse, unlessBlank } from "../../../util/json.js"
import { anyObject, check, integer, opt } from "../../../util/validate.js"
import { LLAMACPP_SETTINGS } from "../extensions.js"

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
  /** `base`, with the extensions' settings added. */
  settings: Settings
  reasoning?: Reasoning
  said: JsonObject
  nested: Record<string, JsonObject>
  /** The fields that are neither standard nor a known extension. */
  unknown: JsonObject
}

export function parseExtensions(fields: JsonObject, base: Settings): Extensions {
  const wire = check(schema, fields)
  const { nvext = {}, chat_template_kwargs: kwargs = {} } = wire
  // `metadata_upload` names a URL for the provider to upload to. A request may never choose a host.
  const safeNvext = omit(nvext, ["metadata_upload"])
  const thinking = typeof kwargs.enable_thinking === "boolean" ? kwargs.enable_thinking : undefined
  return {
    settings: copyWith(base, {
      returnProgress: wire.return_progress,
      maxTokens: base.maxTokens ?? tokenCap(wire.n_predict),
      temperature: nvext.greed_sampling ? 0 : base.temperature,
      topK: wire.top_k ?? nvext.top_k,
      minP: wire.min_p,
      repeatPenalty: wire.repeat_penalty ?? wire.repetition_penalty ?? nvext.repetition_penalty,
      minTokens: wire.min_tokens,
      ignoreEos: wire.ignore_eos ?? nvext.ignore_eos,
      cachePrompt: wire.cache_prompt,
      cacheSalt: wire.cache_salt ?? nvext.cache_salt,
      cacheReuse: wire.n_cache_reuse,
      slot: wire.id_slot,
      grammar: unlessBlank(wire.grammar),
      templateArguments: unlessBlank(omit(kwargs, ["enable_thinking"])),
      rawPrompt: nvext.use_raw_prompt,
      annotations: unlessBlank(nvext.annotations),
      ...readSettings(wire, LLAMACPP_SETTINGS),
    }),
    reasoning: mergeReasoning({ enabled: thinking, budget: nvext.max_thinking_tokens }),
    said: copyWith(pick(fields, FIELDS), { nvext: unlessBlank(safeNvext) }),
    nested: { nvext: omit(safeNvext, Object.keys(nvextSchema.shape)) },
    unknown: omit(fields, FIELDS),
  }
}
