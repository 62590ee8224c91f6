import type { Losses } from "../internal/losses.js"
import type { InternalRequest, NativeTool, Tool } from "../internal/request.js"
import type { Capabilities } from "./capabilities.js"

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
export function offeredTools(
  request: InternalRequest,
  capabilities: Capabilities,
  losses: Losses,
): [number, Tool][] {
  const all = [...request.tools.entries()]
  const hidden = all.filter(
    (entry): entry is [number, Exclude<Tool, NativeTool>] =>
      "deferred" in entry[1] && entry[1].deferred === true,
  )
  if (hidden.length === 0 || request.protocol === capabilities.protocol) return all
  // Only the client's own provider could run this hosted search. Nothing would be found here, so every tool
  // is offered.
  if (request.tools.some(({ type, name }) => type === "native" && name.startsWith("tool_search")))
    return all.map(([at, tool]) => [at, tool.type === "native" ? tool : { ...tool, deferred: false }])
  const found = [...mentionedTools(request)].flatMap(([name, introduced]) =>
    hidden
      .filter(([, tool]) => tool.name === name)
      .map(([at, tool]): [number, Tool] => [at, { ...tool, deferred: introduced && capabilities.lateTools }]),
  )
  if (found.length < hidden.length) losses.add("tools", "ignored", "withheld-tools")
  return [...all.filter((entry) => !hidden.some(([at]) => at === entry[0])), ...found]
}
