import type { ProxyError } from "../../../adapters/internal/errors.js"
import { asList, isObject, type JsonObject, tryParse } from "../../../adapters/util/json.js"
import { LEAST_ANSWER } from "../window.js"
import type { Lesson } from "./lesson.js"
import { withoutField } from "./named-field.js"
import { UNKNOWN_FIELD, WORDINGS } from "./wordings.js"

/** A request as it went to the provider. */
export interface Sent {
  body: JsonObject
  headers?: Record<string, string>
  maxTokens?: number
  /** The context window (`num_ctx`) that it asked Ollama for. */
  window?: number
}

/** Besides 400 and 422: llama-server sends 500 when its template refuses, and OpenRouter 404 when no host fits. */
const STATUSES = [400, 404, 422, 500]

/** The paths of the unknown fields in a Pydantic error, which Mistral and vLLM send. */
function forbiddenFields(providerBody = ""): string[] {
  const body = tryParse(providerBody)
  const holder = isObject(body) && isObject(body.message) ? body.message : body
  return asList(isObject(holder) ? holder.detail : undefined)
    .filter(isObject)
    .filter(({ type }) => type === "extra_forbidden")
    .map(({ loc }) => asList(loc).join("."))
}

/** Groq and Gemini name a field's parent separately, as in `Unknown name "seed" at 'generation_config'`. */
function parentPathIn(message: string): string {
  return /(?:^| at )'([\w.[\]]+)'(?: : for|: Cannot find)/.exec(message)?.[1] ?? ""
}

/** A prompt that fits can still overflow together with the answer's cap, or in a window that we chose too small. */
function fromOverflow({ details: { tokens }, message }: ProxyError, { maxTokens, window }: Sent): Lesson[] {
  const scope = "request"
  if (window)
    return [{ field: "num_ctx", scope, quirks: {}, window: Math.max(window + 1, tokens?.prompt ?? 0) }]
  // vLLM stops counting at the limit, so its "at least" says nothing about the room that is left.
  if (!tokens || !maxTokens || !message.includes(String(maxTokens)) || /at least/.test(message)) return []
  const room = tokens.limit - (tokens.prompt - maxTokens)
  return room >= tokens.limit * LEAST_ANSWER
    ? [{ field: "max_tokens", scope, quirks: { max_output: room } }]
    : []
}

/** The changes that might make a provider accept a request which it has refused, the most likely first. */
export function readRefusal(error: ProxyError, sent: Sent): Lesson[] {
  if (error.kind === "context-overflow") return fromOverflow(error, sent)
  if (!STATUSES.includes(error.status)) return []
  const { message, details } = error
  const { body } = sent
  // Providers quote what they refuse. If the matched words are the request's own, the lesson is not remembered.
  const limitIfQuoted = (words: string, lessons: Lesson[]): Lesson[] =>
    JSON.stringify(body).includes(JSON.stringify(words).slice(1, -1))
      ? lessons.map((lesson) => ({ ...lesson, scope: "request" }))
      : lessons
  const worded = WORDINGS.flatMap(([pattern, field, tries, scope = "model"]) => {
    const [words, captured = ""] = pattern.exec(message) ?? []
    if (!words) return []
    const changes = Array.isArray(tries) ? tries : tries(captured, body)
    const lessons = changes.map((quirks) => ({ field, scope, quirks }))
    return limitIfQuoted(words, lessons)
  })
  const named = [...UNKNOWN_FIELD, /Unknown name "(\w+)"/].flatMap((pattern) => {
    const [words, field] = pattern.exec(message) ?? []
    return words ? limitIfQuoted(words, withoutField(body, `${parentPathIn(message)}.${field}`)) : []
  })
  const forbidden = forbiddenFields(details.providerBody).flatMap((field) => withoutField(body, field))
  return [...worded, ...named, ...forbidden]
}
