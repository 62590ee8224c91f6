import type {
  CustomTool,
  FunctionTool,
  ToolChoiceCustom,
  ToolChoiceFunction,
} from "openai/resources/responses/responses"
import type { Tool, ToolChoice } from "../../../internal/request.js"
import { verbatim } from "../../../util/vendor-types.js"
import type { RequestBody } from "../types.js"

/** Only tools from other protocols are written here, so none has a namespace. */
export function writeTool(tool: Tool): FunctionTool | CustomTool {
  if (tool.type === "native") return verbatim(tool.value)
  const { name, description } = tool
  if (tool.type === "custom") {
    const { grammar } = tool
    return {
      type: "custom",
      name,
      description,
      format: grammar && {
        type: "grammar",
        syntax: verbatim(grammar.syntax),
        definition: grammar.definition,
      },
    }
  }
  // In this protocol alone, a tool is strict unless it says otherwise.
  return {
    type: "function",
    name,
    description,
    parameters: tool.parameters ?? { type: "object", properties: {} },
    strict: tool.strict ?? false,
  }
}

export function writeToolChoice(
  choice: ToolChoice | undefined,
  tools: readonly Tool[],
): RequestBody["tool_choice"] {
  const refer = (name: string): ToolChoiceFunction | ToolChoiceCustom => ({
    type: tools.find((tool) => tool.name === name)?.type === "custom" ? "custom" : "function",
    name,
  })
  if (choice?.type === "tool") return refer(choice.name)
  if (choice?.type === "none" || !choice?.allowed) return choice?.type
  return {
    type: "allowed_tools",
    mode: choice.type,
    tools: choice.allowed.map((name) => ({ ...refer(name) })),
  }
}
