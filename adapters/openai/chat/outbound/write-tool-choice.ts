import type { Tool, ToolChoice } from "../../../internal/request.js"
import type { JsonObject } from "../../../util/json.js"

export function writeToolChoice(choice: ToolChoice | undefined, tools: readonly Tool[]): unknown {
  const refer = (name: string): JsonObject => {
    const type = tools.find((tool) => tool.name === name)?.type === "custom" ? "custom" : "function"
    return { type, [type]: { name } }
  }
  if (choice?.type === "tool") return refer(choice.name)
  if (choice?.type === "none" || !choice?.allowed) return choice?.type
  return { type: "allowed_tools", allowed_tools: { mode: choice.type, tools: choice.allowed.map(refer) } }
}
