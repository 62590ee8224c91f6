import type { Losses } from "../internal/losses.js"
import type { CustomTool, FunctionTool, InternalRequest, Tool, ToolChoice } from "../internal/request.js"
import type { Capabilities } from "./capabilities.js"
import { offeredTools } from "./deferred-tools.js"
import { reportExtra } from "./report-extra.js"
import type { ToolNames } from "./tool-names.js"

type ToolFields = Pick<InternalRequest, "tools" | "toolChoice" | "parallelToolCalls">

/** A custom tool as a function of one string. Its grammar can then only be described to the model. */
function wrapCustom({ grammar, ...tool }: CustomTool): FunctionTool {
  const description = grammar
    ? `The raw input. It must follow this ${grammar.syntax} grammar:\n${grammar.definition}`
    : "The raw input."
  const properties = { input: { type: "string", description } }
  return {
    ...tool,
    type: "function",
    parameters: { type: "object", properties, required: ["input"], additionalProperties: false },
  }
}

function transformTool(
  tool: Tool,
  path: string,
  names: ToolNames,
  capabilities: Capabilities,
  losses: Losses,
): Tool[] {
  const taken = capabilities.takesTool?.(tool) ?? true
  if (tool.type === "native") {
    if (taken && tool.protocol === capabilities.protocol) return [tool]
    losses.add(`${path}.${tool.name}`, "dropped", "hosted-tool")
    return []
  }
  if (!taken) {
    losses.add("tools", "dropped", "unsupported-field")
    return []
  }
  reportExtra(tool.extra, path, capabilities.protocol, losses)
  if (tool.cache && !capabilities.cacheHints) losses.add(`${path}.cache_control`, "ignored", "cache-hint")
  let transformed = tool
  if (transformed.type === "custom" && !capabilities.richTools) {
    if (transformed.grammar) losses.add(`${path}.format`, "changed", "custom-tool-grammar")
    transformed = wrapCustom(transformed)
  }
  if (transformed.type === "function" && transformed.strict && !capabilities.strictTools) {
    losses.add(`${path}.strict`, "dropped", "unsupported-field")
    transformed = { ...transformed, strict: undefined }
  }
  const name = names.toWire(tool.name, tool.namespace?.name)
  if (capabilities.richTools || !tool.namespace)
    return [name === tool.name ? transformed : { ...transformed, name }]
  const description = [tool.namespace.description, tool.description].filter(Boolean).join("\n\n")
  return [{ ...transformed, name, namespace: undefined, description: description || undefined }]
}

function transformToolChoice(request: InternalRequest, names: ToolNames): ToolChoice | undefined {
  const choice = request.toolChoice
  const rename = (name: string): string => {
    const matches = request.tools
      .filter((tool) => tool.type !== "native")
      .filter((tool) => tool.name === name)
    return names.toWire(
      name,
      matches.every((tool) => tool.namespace) ? matches[0]?.namespace?.name : undefined,
    )
  }
  if (choice?.type === "tool")
    return rename(choice.name) === choice.name ? choice : { type: "tool", name: rename(choice.name) }
  if (choice && choice.type !== "none" && choice.allowed?.some((name) => rename(name) !== name))
    return { ...choice, allowed: choice.allowed.map(rename) }
  return choice
}

export function transformTools(
  request: InternalRequest,
  names: ToolNames,
  capabilities: Capabilities,
  losses: Losses,
): ToolFields {
  let tools = offeredTools(request, capabilities, losses).flatMap(([index, tool]) =>
    transformTool(tool, `tools[${index}]`, names, capabilities, losses),
  )
  let toolChoice = transformToolChoice(request, names)
  if (toolChoice && "allowed" in toolChoice && toolChoice.allowed && !capabilities.allowedTools) {
    const { type, allowed } = toolChoice
    tools = tools.filter((tool) => tool.type === "native" || allowed.includes(tool.name))
    toolChoice = { type }
    if (tools.length < request.tools.length) losses.add("tools", "ignored", "withheld-tools")
  }
  const chosen = toolChoice?.type === "tool" ? toolChoice.name : undefined
  if (chosen && request.tools.some((tool) => tool.type === "native" && tool.value.name === chosen)) {
    if (request.protocol !== capabilities.protocol) {
      losses.add("tool_choice", "dropped", "hosted-tool")
      toolChoice = undefined
    }
  }
  // Providers refuse a tool choice when there are no tools.
  if (tools.length === 0) return { tools, toolChoice: undefined, parallelToolCalls: undefined }
  if (request.parallelToolCalls === false && !capabilities.serialCalls) {
    losses.add("parallel_tool_calls", "dropped", "unsupported-setting")
  }
  return {
    tools,
    toolChoice,
    parallelToolCalls: capabilities.serialCalls ? request.parallelToolCalls : undefined,
  }
}
