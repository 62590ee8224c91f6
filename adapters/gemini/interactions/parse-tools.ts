import { invalid } from "../../internal/errors.js"
import type { Losses } from "../../internal/losses.js"
import type { InternalRequest, Tool, ToolChoice } from "../../internal/request.js"
import { asList, lookup, unlessBlank } from "../../util/json.js"
import { check, typedObject } from "../../util/validate.js"
import { toJsonSchema } from "../inbound/convert-schema.js"
import { GEMINI } from "../protocol.js"
import { reportUnknown } from "./parse-content.js"
import { functionSchema, type InteractionRequest } from "./schema.js"

/** Google's hosted tools, each with its name in `generateContent`. */
const HOSTED: Record<string, string> = {
  google_search: "googleSearch",
  code_execution: "codeExecution",
  url_context: "urlContext",
}

function parseTool(value: unknown, path: string, losses: Losses): Tool {
  const { type, search_types } = check(typedObject, value, path)
  if (type === "function") {
    const { name, description, parameters } = check(functionSchema, value, path)
    reportUnknown(value, functionSchema, path, losses)
    return { type, name, description, parameters: parameters && toJsonSchema(parameters) }
  }
  const key = lookup(HOSTED, type)
  if (!key)
    throw invalid(`${path}.type`, `${type} is not supported. Use function, ${Object.keys(HOSTED).join(", ")}`)
  if (asList(search_types).some((kind) => kind !== "web_search"))
    throw invalid(`${path}.search_types`, "only web_search is supported")
  return { type: "native", protocol: GEMINI, name: key, value: { [key]: {} } }
}

export function parseToolChoice({ generation_config }: InteractionRequest): ToolChoice | undefined {
  const choice = generation_config?.tool_choice
  if (choice === undefined) return undefined
  const { mode, tools: allowed = [] } =
    typeof choice === "string" ? { mode: choice } : (choice.allowed_tools ?? {})
  if (mode === "none") return { type: "none" }
  if (mode === "any" && allowed.length === 1) return { type: "tool", name: allowed[0] as string }
  return { type: mode === "any" ? "required" : "auto", allowed: unlessBlank(allowed) }
}

export function parseTools(
  wire: InteractionRequest,
  losses: Losses,
): Pick<InternalRequest, "tools" | "toolChoice"> {
  const declared = (wire.tools ?? []).map((tool, at) => parseTool(tool, `tools[${at}]`, losses))
  const toolChoice = parseToolChoice(wire)
  // In `generateContent` a choice governs only functions, and is refused when there are none.
  const functions = declared.filter(({ type }) => type === "function")
  const tools = toolChoice?.type === "none" ? functions : declared
  if (functions.length > 0) return { tools, toolChoice }
  if (tools.length > 0 && toolChoice && toolChoice.type !== "auto")
    losses.add("generation_config.tool_choice", "dropped", "unsupported-setting")
  return { tools }
}
