import type {
  CustomTool,
  FunctionTool,
  ToolChoiceCustom,
  ToolChoiceFunction,
} from "openai/resources/responses/responses"
import type { InternalRequest, Tool, ToolChoice } from "../../../internal/request.js"
import type { Quirks } from "../../../transform/quirks.js"
import { asList, isObject, type JsonObject } from "../../../util/json.js"
import { verbatim } from "../../../util/vendor-types.js"
import { RESPONSES } from "../protocol.js"
import type { RequestBody } from "../types.js"

/** A tool that has no namespace. */
function writeTool(tool: Tool): FunctionTool | CustomTool {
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

/** A Responses client's own list, with only the tools that are left in `tools`, and their schemas from there. */
function updateList(said: unknown, tools: readonly Tool[], namespace?: unknown): JsonObject[] {
  return asList(said)
    .filter(isObject)
    .flatMap<JsonObject>((wire) => {
      if (wire.type === "namespace" && !namespace) {
        const members = updateList(wire.tools, tools, wire.name)
        return members.length > 0 ? { ...wire, tools: members } : []
      }
      const name = isObject(wire.function) ? wire.function.name : wire.name
      const tool = tools.find((one) =>
        one.type === "native"
          ? one.name === wire.type
          : one.name === name && one.namespace?.name === namespace,
      )
      if (tool?.type !== "function") return tool ? wire : []
      if (wire.function) return { ...writeTool(tool) }
      return {
        ...wire,
        parameters: tool.parameters,
        strict: tool.strict ?? (wire.strict ? false : undefined),
      }
    })
}

export function writeTools(
  { protocol, tools, extra }: InternalRequest,
  quirks: Quirks,
): RequestBody["tools"] {
  const ownList = protocol === RESPONSES && quirks.rich_tools !== false
  return ownList ? verbatim(updateList(extra?.said?.tools, tools)) : tools.map(writeTool)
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
