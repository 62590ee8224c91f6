import { kindOf } from "../../../adapters/transform/fit/remove-fields.js"
import type { Quirks } from "../../../adapters/transform/quirks.js"
import { asList, isObject, type JsonObject, lookup } from "../../../adapters/util/json.js"
import type { Lesson, Scope } from "./lesson.js"

/** Fields that are never dropped, because the request would then mean something else, or nothing. */
const ESSENTIAL = new Set(
  `model messages input contents prompt system instructions systemInstruction stream role content parts text type
  tools function parameters input_schema schema arguments tool_calls tool_call_id call_id output image_url
  previous_response_id conversation cachedContent generationConfig suffix input_prefix input_suffix filters
  allowed_domains blocked_domains allowed_tools require_approval vector_store_ids`.split(/\s+/),
)

const SETTING_GROUPS = ["reasoning", "text", "stream_options"]

const NO_FORMAT: Quirks[] = [{ json_schema: false }, { json_mode: false }]
const NO_THINKING: Quirks[] = [{ thinks: "never" }]
const SPELT_AS_EFFORT: Quirks[] = [{ reasoning_control: "reasoning_effort" }, ...NO_THINKING]

/** What to try before dropping a field: another spelling, or a quirk that covers it. The first that helps is used. */
const ALTERNATIVES: Record<string, Quirks[]> = {
  max_tokens: [{ max_tokens_field: "max_completion_tokens" }],
  max_completion_tokens: [{ max_tokens_field: "max_tokens" }],
  reasoning_effort: NO_THINKING,
  "reasoning.effort": NO_THINKING,
  reasoning: SPELT_AS_EFFORT,
  thinking: SPELT_AS_EFFORT,
  "messages.assistant.reasoning_content": [{ reasoning_history: "reasoning" }],
  "messages.assistant.reasoning": [{ reasoning_history: "none" }],
  response_format: NO_FORMAT,
  "text.format": NO_FORMAT,
  "output_config.format": NO_FORMAT,
  tool_choice: [{ forced_tools: "never" }],
  top_logprobs: [{ rejects: ["logprobs", "top_logprobs"] }],
}
/** Leaving out the cap on an answer could cost any amount, and leaving out its format would break the reader. */
const NEVER_DROPPED = /^max_|format$/
/** Models that think refuse these only while they do. */
const SAMPLING = /^(temperature|top_p|top_k|(top_)?logprobs)$/

function keyIn(object: JsonObject, name: string): string | undefined {
  const camelCase = name.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase())
  return [name, camelCase].find((key) => lookup(object, key) !== undefined)
}

/**
 * Follows a provider's path through the body that it refused, and gives it in the form that `rejects` takes. Paths
 * also hold names that are not keys, such as `text` in `messages.0.content.1.text.citations`.
 */
function locate(
  body: JsonObject,
  names: readonly string[],
): { path: string[]; general: boolean } | undefined {
  const path: string[] = []
  let at: unknown = body
  let general = true
  let inList = false
  for (const [index, name] of names.entries()) {
    const last = index === names.length - 1
    if (Array.isArray(at)) {
      if (last) return undefined
      if (!/^\d+$/.test(name)) continue
      at = at[Number(name)]
      const kind = kindOf(at)
      if (typeof kind === "string") path.push(kind)
      general &&= typeof kind === "string"
      inList = true
      continue
    }
    const key = isObject(at) ? keyIn(at, name) : undefined
    if (!isObject(at) || (key === undefined && last)) return undefined
    if (key === undefined || (!last && typeof at[key] !== "object")) continue
    // In an object of one `type`, a field may be refused that another type needs.
    general &&= inList || at.type === undefined
    path.push(key)
    at = at[key]
    inList = false
  }
  return { path, general }
}

/** xAI names a field without its parent. It may be in a hosted tool, or in an object such as `reasoning`. */
function findMember(body: JsonObject, name: string): string[] {
  const isHosted = (tool: JsonObject): boolean => tool.name === undefined && tool.function === undefined
  const tool = asList(body.tools).findIndex(
    (one) => isObject(one) && isHosted(one) && Object.hasOwn(one, name),
  )
  if (tool >= 0) return ["tools", String(tool), name]
  const group = SETTING_GROUPS.find((key) => isObject(body[key]) && Object.hasOwn(body[key], name))
  return group ? [group, name] : [name]
}

/** What to try about a field that a provider says it does not take, such as `seed` or `messages[2].name`. */
export function withoutField(body: JsonObject, named: string): Lesson[] {
  const names = named.split(/[.[\]]+/).filter(Boolean)
  const { path = [], general } = locate(body, names) ?? locate(body, findMember(body, names.join("."))) ?? {}
  const field = path.join(".")
  if (path.length === 0 || ESSENTIAL.has(path.at(-1) ?? "")) return []
  const scope: Scope = !general ? "request" : SAMPLING.test(field) ? "thinking" : "model"
  const dropped = NEVER_DROPPED.test(field) ? [] : [{ rejects: [field] }]
  return [...(lookup(ALTERNATIVES, field) ?? []), ...dropped].map((quirks) => ({ field, scope, quirks }))
}
