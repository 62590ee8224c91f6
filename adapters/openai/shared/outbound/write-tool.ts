import { type Protocol, withExtra } from "../../../internal/extra.js"
import type { Tool } from "../../../internal/request.js"
import { writeCacheHint } from "../../../shared/cache-hint.js"
import type { Quirks } from "../../../transform/quirks.js"
import type { JsonObject } from "../../../util/json.js"
import { CHAT } from "../protocol.js"

export function writeTool(tool: Tool, quirks: Quirks, protocol: Protocol = CHAT): JsonObject {
  if (tool.type === "native") return tool.value
  const { name, description } = tool
  if (tool.type === "custom") {
    const format = tool.grammar && { type: "grammar", grammar: tool.grammar }
    return withExtra(protocol, { type: "custom", custom: { name, description, format } }, tool.extra)
  }
  const strict = protocol === CHAT && !quirks.rejects?.includes("strict") ? tool.strict : undefined
  const hint =
    quirks.cache_hints === "cache_control" ? writeCacheHint(tool.cache, "cache_control") : undefined
  // Ollama, and servers that put the schema in a template, need one even for a tool without arguments.
  const declared = {
    name,
    description,
    parameters: tool.parameters ?? { type: "object", properties: {} },
    strict,
  }
  return withExtra(protocol, { type: "function", function: declared, ...hint }, tool.extra)
}
