import type { Losses } from "../internal/losses.js"
import type { InternalRequest, NativeTool, Tool } from "../internal/request.js"
import type { Capabilities } from "./capabilities.js"

/** Each tool that the conversation has met, in order, and whether a search's result introduced it. */
function toolsMet({ messages, toolChoice }: InternalRequest): Map<string, boolean> {
  const met = new Map<string, boolean>()
  const parts = messages.flatMap(({ parts }) => parts)
  for (const part of parts.flatMap((one) => (one.type === "tool-result" ? one.content : [one]))) {
    const name = part.type === "tool-call" ? part.name : part.type === "native" ? part.reveals : undefined
    if (name && !met.has(name)) met.set(name, part.type === "native")
  }
  if (toolChoice?.type === "tool" && !met.has(toolChoice.name)) met.set(toolChoice.name, false)
  return met
}

/**
 * The tools to offer, each with its place in the caller's list. A deferred one is left out until it has been
 * found, and then comes last, wherever the caller put it, so that the prompt keeps as long a prefix as it can.
 */
export function offeredTools(request: InternalRequest, can: Capabilities, losses: Losses): [number, Tool][] {
  const all = [...request.tools.entries()]
  const hidden = all.filter(
    (entry): entry is [number, Exclude<Tool, NativeTool>] =>
      "deferred" in entry[1] && entry[1].deferred === true,
  )
  if (hidden.length === 0 || request.protocol === can.protocol) return all
  // Only the provider could have run this search, so nothing would ever be found.
  if (request.tools.some(({ type, name }) => type === "native" && name.startsWith("tool_search")))
    return all.map(([at, tool]) => [at, tool.type === "native" ? tool : { ...tool, deferred: false }])
  const found = [...toolsMet(request)].flatMap(([name, introduced]) =>
    hidden
      .filter(([, tool]) => tool.name === name)
      .map(([at, tool]): [number, Tool] => [at, { ...tool, deferred: introduced && can.lateTools }]),
  )
  if (found.length < hidden.length) losses.add("tools", "ignored", "withheld-tools")
  return [...all.filter((entry) => !hidden.some(([at]) => at === entry[0])), ...found]
}
