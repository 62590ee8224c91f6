import type { Tool, ToolChoice } from "../../../internal/request.js"
import type { JsonObject } from "../../../util/json.js"

/** Only other protocols' tools are written, so none has a namespace. */
export function writeTool(tool: Tool): JsonObject {
  if (tool.type === "native") return tool.value
  const { type, name, description } = tool
  if (tool.type === "custom")
    return { type, name, description, format: tool.grammar && { type: "grammar", ...tool.grammar } }
  // Here, unlike in every other protocol, a tool is strict unless it says otherwise.
  return {
    type,
    name,
    description,
    parameters: tool.parameters ?? { type: "object", properties: {} },
    strict: tool.strict ?? false,
  }
}

export function writeToolChoice(choice: ToolChoice | undefined, tools: readonly Tool[]): unknown {
  const refer = (name: string): JsonObject => ({
    type: tools.find((tool) => tool.name === name)?.type ?? "function",
    name,
  })
  if (choice?.type === "tool") return refer(choice.name)
  if (choice?.type === "none" || !choice?.allowed) return choice?.type
  return { type: "allowed_tools", mode: choice.type, tools: choice.allowed.map(refer) }
}
