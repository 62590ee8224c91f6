import { extraOf } from "../../../internal/extra.js"
import type { Tool, ToolChoice, ToolNamespace } from "../../../internal/request.js"
import { check, checkOptional, typedObject } from "../../../util/validate.js"
import { parseTool as parseChatTool } from "../../shared/inbound/parse-tool.js"
import { RESPONSES } from "../protocol.js"
import { toolChoiceSchema, toolSchemas } from "./schema.js"
import { isClientSearch, parseSearchTool } from "./tool-search.js"

export function parseTool(value: unknown, path: string, namespace?: ToolNamespace): Tool[] {
  const wire = check(typedObject, value, path)
  const { type, ...rest } = wire
  // Cursor mixes the two OpenAI shapes in one request.
  if (type === "function" && wire.function) return [parseChatTool(wire, path, RESPONSES)]
  if (type === "function") {
    const { name, description, parameters, strict, ...fields } = check(toolSchemas.function, rest, path)
    return [{ type, name, namespace, description, parameters, strict, extra: extraOf(RESPONSES, fields) }]
  }
  if (type === "custom") {
    const {
      name,
      description,
      format: { syntax, definition } = {},
      ...fields
    } = check(toolSchemas.custom, rest, path)
    const grammar = syntax && definition ? { syntax, definition } : undefined
    return [{ type, name, namespace, description, grammar, extra: extraOf(RESPONSES, fields) }]
  }
  if (isClientSearch(wire)) return [parseSearchTool(wire, path)]
  if (type !== "namespace" || namespace)
    return [{ type: "native", protocol: RESPONSES, name: type, value: wire }]
  const { tools, ...group } = check(toolSchemas.namespace, rest, path)
  return parseTools(tools, `${path}.tools`, group)
}

export function parseTools(tools: readonly unknown[], path: string, namespace?: ToolNamespace): Tool[] {
  return tools.flatMap((tool, at) => parseTool(tool, `${path}[${at}]`, namespace))
}

/** Returns `undefined` for the choice of a hosted tool too, since only this protocol can express that. */
export function parseToolChoice(value: unknown): ToolChoice | undefined {
  const choice = checkOptional(toolChoiceSchema, value, "tool_choice")
  if (typeof choice !== "object") return choice && { type: choice }
  if (choice.tools)
    return { type: choice.mode ?? "auto", allowed: choice.tools.flatMap(({ name }) => name ?? []) }
  if (choice.name && (choice.type === "function" || choice.type === "custom"))
    return { type: "tool", name: choice.name }
  return undefined
}
