import type { ClearResultsEdit } from "../internal/context-edits.js"
import { type Part, partsOf } from "../internal/parts.js"
import type { InternalRequest } from "../internal/request.js"
import { estimateTokens } from "../util/estimate-tokens.js"

const CLEARED = "[This result was cleared to save room. Call the tool again if you need it.]"

/** Replaces the results of older tool calls with a placeholder, if the prompt has passed the edit's threshold. */
export function clearResults(request: InternalRequest, edit: ClearResultsEdit): InternalRequest {
  const { threshold, keep, leastTokens, exceptTools = [], arguments: emptied = false } = edit
  const calls = request.messages.flatMap(({ parts }) => partsOf(parts, "tool-call"))
  const tokens = estimateTokens(request)
  if ((threshold.unit === "calls" ? calls.length : tokens) <= threshold.value) return request
  const clearable = calls.filter(({ name }) => !exceptTools.includes(name))
  const cleared = new Set(clearable.slice(0, Math.max(clearable.length - keep, 0)).map(({ id }) => id))

  function clear(part: Part): Part {
    if (part.type === "tool-result" && cleared.has(part.callId)) {
      // A tool search's result is what makes a deferred tool available.
      const found = partsOf(part.content, "native").filter(({ reveals }) => reveals)
      return { ...part, content: found.length > 0 ? found : [{ type: "text", text: CLEARED }] }
    }
    if (part.type !== "tool-call" || !cleared.has(part.id)) return part
    return (Array.isArray(emptied) ? emptied.includes(part.name) : emptied)
      ? { ...part, arguments: "{}" }
      : part
  }

  const messages = request.messages.map((message) => ({ ...message, parts: message.parts.map(clear) }))
  const shorter = { ...request, messages }
  return leastTokens && tokens - estimateTokens(shorter) < leastTokens ? request : shorter
}
