import type { FunctionDefinition } from "openai/resources/shared"
import { type Protocol, withExtra } from "../../../internal/extra.js"
import type { Tool } from "../../../internal/request.js"
import { addCacheMark } from "../../../shared/cache-hint.js"
import type { Quirks } from "../../../transform/quirks.js"
import { verbatim } from "../../../util/vendor-types.js"
import { CHAT } from "../protocol.js"
import type { WireTool } from "../types.js"

/** Writes a tool in Chat's shape, which Ollama uses too. */
export function writeTool(tool: Tool, quirks: Quirks, protocol: Protocol = CHAT): WireTool {
  if (tool.type === "native") return verbatim(tool.value)
  const { name, description } = tool
  if (tool.type === "custom") {
    const { grammar, extra } = tool
    return withExtra(
      protocol,
      {
        type: "custom",
        custom: { name, description, format: grammar && { type: "grammar", grammar: verbatim(grammar) } },
      },
      extra,
    )
  }
  const strict = protocol === CHAT && !quirks.rejects?.includes("strict") ? tool.strict : undefined
  // Ollama, and servers that put the schema in a template, need one even for a tool without arguments.
  const declared: FunctionDefinition = {
    name,
    description,
    parameters: tool.parameters ?? { type: "object", properties: {} },
    strict,
  }
  const wire: WireTool = { type: "function", function: declared }
  // OpenAI's style of cache mark has no place on a tool.
  if (quirks.cache_hints !== "breakpoint") addCacheMark(protocol, wire, tool, quirks)
  return withExtra(protocol, wire, tool.extra)
}
