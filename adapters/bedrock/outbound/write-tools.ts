import type { Losses } from "../../internal/losses.js"
import type { CacheHint } from "../../internal/parts.js"
import type { InternalRequest, Tool as InternalTool } from "../../internal/request.js"
import { verbatim } from "../../util/vendor-types.js"
import type { CachePoint, Tool, ToolConfig } from "../types.js"

/** Bedrock refuses a history with calls in it unless some tool is offered. */
const PLACEHOLDER: Tool = {
  toolSpec: {
    name: "no_tools",
    description: "No tool is available now. Never call this.",
    inputSchema: { json: { type: "object", properties: {} } },
  },
}

function writeTool(tool: InternalTool): Tool {
  if (tool.type === "native") return verbatim(tool.value)
  const { parameters = { properties: {} }, strict } = tool.type === "function" ? tool : {}
  return {
    toolSpec: {
      name: tool.name,
      // Bedrock refuses an empty description.
      description: tool.description || undefined,
      inputSchema: { json: { type: "object", ...parameters } },
      strict: strict || undefined,
    },
  }
}

export function writeToolConfig(
  { tools, toolChoice, messages }: InternalRequest,
  /** Absent if no cache point may follow a tool. */
  cachePoint: ((hint: CacheHint) => CachePoint) | undefined,
  losses: Losses,
): ToolConfig | undefined {
  const hasCalls = (): boolean => messages.some(({ parts }) => parts.some(({ type }) => type === "tool-call"))
  // Converse cannot forbid calls, so the tools are left out.
  if (tools.length === 0 || toolChoice?.type === "none") {
    if (!hasCalls()) return undefined
    if (toolChoice) losses.add("tool_choice", "changed", "emulated")
    return { tools: [PLACEHOLDER] }
  }
  const required = toolChoice?.type === "required" ? { any: {} } : undefined
  return {
    tools: tools.flatMap((tool) => {
      const mark = tool.type !== "native" && tool.cache && cachePoint?.(tool.cache)
      return mark ? [writeTool(tool), mark] : writeTool(tool)
    }),
    // Several models refuse `auto`, which is the default anyway.
    toolChoice: toolChoice?.type === "tool" ? { tool: { name: toolChoice.name } } : required,
  }
}
