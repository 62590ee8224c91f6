import type { Losses } from "../internal/losses.js"
import type { CustomTool, FunctionTool, InternalRequest, Tool } from "../internal/request.js"
import type { ModelRules } from "./quirks.js"

function isDeferred(tool: Tool): tool is (FunctionTool | CustomTool) & { deferred: true } {
  return tool.type !== "native" && tool.deferred === true
}

/**
 * The tools that the conversation mentions, in order. The value is true if a search result first mentioned
 * the tool.
 */
function mentionedTools({ messages, toolChoice }: InternalRequest): Map<string, boolean> {
  const mentioned = new Map<string, boolean>()
  const parts = messages.flatMap(({ parts }) => parts)
  for (const part of parts.flatMap((one) => (one.type === "tool-result" ? one.content : [one]))) {
    const name = part.type === "tool-call" ? part.name : part.type === "native" ? part.reveals : undefined
    if (name && !mentioned.has(name)) mentioned.set(name, part.type === "native")
  }
  if (toolChoice?.type === "tool" && !mentioned.has(toolChoice.name)) mentioned.set(toolChoice.name, false)
  return mentioned
}

/**
 * The tools to offer, each with its index in the client's list. A deferred tool is left out until a search
 * has found it. It then goes at the end, so that the prompt keeps as long a cached prefix as it can.
 */
export function offeredTools(request: InternalRequest, rules: ModelRules, losses: Losses): [number, Tool][] {
  const all = [...request.tools.entries()]
  if (request.protocol === rules.protocol || !request.tools.some(isDeferred)) return all
  // Only the client's own provider could run this hosted search. Nothing would be found here, so every tool
  // is offered.
  if (request.tools.some(({ type, name }) => type === "native" && name.startsWith("tool_search")))
    return all.map(([at, tool]) => [at, tool.type === "native" ? tool : { ...tool, deferred: false }])
  const offered: [number, Tool][] = []
  const hidden = new Map<string, [number, FunctionTool | CustomTool][]>()
  for (const [at, tool] of all) {
    if (!isDeferred(tool)) offered.push([at, tool])
    else hidden.set(tool.name, [...(hidden.get(tool.name) ?? []), [at, tool]])
  }
  for (const [name, introduced] of mentionedTools(request))
    for (const [at, tool] of hidden.get(name) ?? [])
      offered.push([at, { ...tool, deferred: introduced && rules.late_tools }])
  if (offered.length < all.length) losses.add("tools", "ignored", "withheld-tools")
  return offered
}
