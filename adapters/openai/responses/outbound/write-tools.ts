import type {
  CustomTool,
  FunctionTool,
  ToolChoiceCustom,
  ToolChoiceFunction,
} from "openai/resources/responses/responses"
import type { InternalRequest, Tool, ToolChoice } from "../../../internal/request.js"
import { replay, spellingOf } from "../../../internal/spelling.js"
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

/** Tells apart the tools of one request. */
function toolKey(tool: Tool): string {
  return tool.type === "native" ? tool.name : `${tool.namespace?.name} ${tool.name}`
}

/** A Responses client's own list, with only the tools that are left in `tools`, and their schemas from there. */
function updateList(list: unknown, tools: Map<string, Tool>, namespace?: unknown): JsonObject[] {
  return asList(list)
    .filter(isObject)
    .flatMap<JsonObject>((wire) => {
      if (wire.type === "namespace" && !namespace) {
        const members = updateList(wire.tools, tools, wire.name)
        return members.length > 0 ? { ...wire, tools: members } : []
      }
      // The client's tool search has no name, and is modelled as a function that is named after its type.
      const ownName = wire.type === "tool_search" ? wire.type : wire.name
      const name = isObject(wire.function) ? wire.function.name : ownName
      const tool = tools.get(String(wire.type)) ?? tools.get(`${namespace} ${name}`)
      if (tool?.type !== "function") return tool ? wire : []
      if (wire.function) return { ...writeTool(tool) }
      return {
        ...wire,
        description: tool.description,
        parameters: tool.parameters,
        strict: tool.strict ?? (wire.strict ? false : undefined),
      }
    })
}

export function writeTools({ tools, extra }: InternalRequest, quirks: Quirks): RequestBody["tools"] {
  const own = replay(RESPONSES, extra, "tools", tools)
  // Without `rich_tools`, the tools that items of the input declare must be in this list too.
  if (own && (quirks.rich_tools || asList(own.tools).length === tools.length)) return verbatim(own.tools)
  const declared = quirks.rich_tools && spellingOf(RESPONSES, extra, "tools")
  if (!declared) return tools.map(writeTool)
  const updated = updateList(declared.fields.tools, new Map(tools.map((tool) => [toolKey(tool), tool])))
  const fromClient = new Set((declared.parsed as Tool[]).map(toolKey))
  const added = tools.filter((tool) => !fromClient.has(toolKey(tool)))
  return [...verbatim<FunctionTool[]>(updated), ...added.map(writeTool)]
}

export function writeToolChoice(
  choice: ToolChoice | undefined,
  tools: readonly Tool[],
): RequestBody["tool_choice"] {
  if (!choice) return undefined
  const custom = new Set(tools.filter(({ type }) => type === "custom").map(({ name }) => name))
  const refer = (name: string): ToolChoiceFunction | ToolChoiceCustom => ({
    type: custom.has(name) ? "custom" : "function",
    name,
  })
  if (choice.type === "tool") return refer(choice.name)
  if (choice.type === "none" || !choice.allowed) return choice.type
  return {
    type: "allowed_tools",
    mode: choice.type,
    tools: choice.allowed.map((name) => ({ ...refer(name) })),
  }
}
