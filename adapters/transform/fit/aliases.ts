import type { Extra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { InternalRequest } from "../../internal/request.js"
import { SETTINGS, type Setting } from "../../internal/settings.js"
import { replay } from "../../internal/spelling.js"
import { isObject, type JsonObject, omit, unlessBlank } from "../../util/json.js"

// Servers read more fields than their protocol has. Mistral reads `random_seed`, and llama-server reads `n_predict`
// on Anthropic's route. Such a field passes through unmodelled, and must not undo an override or a lowered limit.

type Aliased = Setting | "reasoning" | "format" | "parallelToolCalls"

/** Each value's other names. A setting also goes by its label. */
const ALIASES: Partial<Record<Aliased, string>> = {
  maxTokens: "max_completion_tokens max_output_tokens max_new_tokens max_gen_len n_predict num_predict",
  minTokens: "min_new_tokens",
  temperature: "temp greed_sampling",
  seed: "random_seed",
  repeatPenalty: "repetition_penalty rep_pen",
  stop: "stop_sequences",
  logprobs: "top_logprobs response_logprobs n_probs",
  grammar: "guided_grammar",
  parallelToolCalls: "parallel_tool_calls",
  reasoning: `reasoning reasoning_effort reasoning_budget reasoning_config effort think thinking enable_thinking
    thinking_budget thinking_budget_tokens thinking_config thinking_effort thinking_mode max_thinking_tokens`,
  format: `format response_format output_format text_format json_schema guided_json structured_outputs
    response_mime_type response_schema response_json_schema`,
}

/** Objects whose members are settings too. */
const GROUPS = `options nvext generation_config inference_config additional_model_request_fields output_config text
  chat_template_kwargs extra_body google`

/** A field's name in a form that is the same for `top_k` and `topK`. */
const caseless = (field: string): string => field.replaceAll("_", "").toLowerCase()
const namesIn = (list: string): string[] => list.split(/\s+/).map(caseless)

const GROUP_NAMES = new Set(namesIn(GROUPS))
const VALUE_BY_NAME = new Map([
  ...Object.entries(SETTINGS).map(([setting, { label }]) => [caseless(label), setting]),
  ...Object.entries(ALIASES).flatMap(([value, list]) => namesIn(list).map((name) => [name, value])),
] as [string, Aliased][])

/** Template variables without those that control thinking, such as `reasoning_effort`, for when thinking was changed. */
export function withoutThinkingVariables(variables: JsonObject | undefined): JsonObject | undefined {
  const thinking = Object.keys(variables ?? {}).filter(
    (name) => VALUE_BY_NAME.get(caseless(name)) === "reasoning",
  )
  return variables && unlessBlank(omit(variables, thinking))
}

function read(request: InternalRequest, value: Aliased): unknown {
  const isSetting = value !== "reasoning" && value !== "format" && value !== "parallelToolCalls"
  return isSetting ? request.settings[value] : request[value]
}

/** A fitted request's extra, without the unmodelled fields that contradict a value which we do model. */
export function withoutStaleAliases(
  fitted: InternalRequest,
  asked: InternalRequest,
  losses: Losses,
): Extra | undefined {
  const { protocol, extra, cleared } = fitted
  if (!extra) return undefined
  function isStale(field: string, given: unknown): boolean {
    const value = VALUE_BY_NAME.get(caseless(field))
    if (!value || given == null) return false
    if ((read(asked, value) ?? read(fitted, value)) === undefined) return cleared?.includes(value) ?? false
    // Thinking takes several fields together, such as Qwen's `enable_thinking` and `thinking_budget`.
    if (value === "reasoning") return !replay(protocol, extra, value, fitted.reasoning)
    return JSON.stringify(given) !== JSON.stringify(read(fitted, value))
  }
  function pruneGroup<Value>(field: string, group: Value, path: string): Value | JsonObject {
    return isObject(group) && GROUP_NAMES.has(caseless(field)) ? prune(group, `${path}${field}.`) : group
  }
  function prune(fields: JsonObject, path: string): JsonObject {
    const kept: JsonObject = {}
    for (const field in fields) {
      if (isStale(field, fields[field])) losses.add(path + field, "ignored", "conflicting-setting")
      else if (field !== "__proto__") kept[field] = pruneGroup(field, fields[field], path)
    }
    return kept
  }
  const nested: Extra["nested"] = {}
  for (const field in extra.nested) nested[field] = pruneGroup(field, extra.nested[field] ?? {}, "")
  // Fields that were parsed to no value would still count as unchanged after an override has cleared it.
  const spellings = cleared?.length ? omit(extra.spellings ?? {}, cleared) : extra.spellings
  return { ...extra, fields: prune(extra.fields, ""), nested, spellings }
}
