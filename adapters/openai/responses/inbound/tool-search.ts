import type { ResponseToolSearchCall } from "openai/resources/responses/responses"
import * as z from "zod"
import { extraOf } from "../../../internal/extra.js"
import type { Losses } from "../../../internal/losses.js"
import type { OutputPart, ToolCallPart, ToolResultPart } from "../../../internal/parts.js"
import type { FunctionTool, InternalRequest, Tool } from "../../../internal/request.js"
import { spelling, spellingOf } from "../../../internal/spelling.js"
import { replyArguments } from "../../../shared/history.js"
import type { JsonObject } from "../../../util/json.js"
import { asJsonText } from "../../../util/json-text.js"
import { anyObject, check, opt } from "../../../util/validate.js"
import { withItem } from "../items.js"
import { RESPONSES } from "../protocol.js"

// A tool search that the client runs has its own kinds of tool and of item. To a model of another protocol, it is an
// ordinary function. A Responses provider gets the original items.

const NAME = "tool_search"

const toolSchema = z.object({ description: opt(z.string()), parameters: opt(anyObject) })
const itemSchema = z.object({ call_id: z.string(), arguments: z.unknown().optional() })

/** Whether a tool or an item belongs to a search that the client runs, and not the provider. */
export function isClientSearch({ type, execution, call_id }: JsonObject): boolean {
  return String(type).startsWith(NAME) && (execution === "client" || (!execution && Boolean(call_id)))
}

export function parseSearchTool(wire: JsonObject, path: string): FunctionTool {
  const extra = extraOf(RESPONSES, {}, { spellings: { type: spelling({ type: NAME }, "function") } })
  return { type: "function", name: NAME, ...check(toolSchema, wire, path), extra }
}

export function parseSearchCall(item: JsonObject, path: string): ToolCallPart {
  const { call_id, arguments: given } = check(itemSchema, item, path)
  const text = asJsonText(given ?? {})
  return withItem<ToolCallPart>({ type: "tool-call", id: call_id, name: NAME, arguments: text }, item)
}

export function parseSearchOutput(item: JsonObject, found: readonly Tool[], path: string): ToolResultPart {
  const names = found.map((tool) =>
    tool.type !== "native" && tool.namespace ? `${tool.namespace.name}__${tool.name}` : tool.name,
  )
  const text = names.length > 0 ? `These tools are now available: ${names.join(", ")}` : "No tool was found."
  const callId = check(itemSchema, item, path).call_id
  return withItem<ToolResultPart>({ type: "tool-result", callId, content: [{ type: "text", text }] }, item)
}

function offersSearch(tools: readonly Tool[]): boolean {
  return tools.some((tool) => tool.type === "function" && spellingOf(RESPONSES, tool.extra, "type"))
}

/** The model is told of a `defer_loading` tool only once a search has found it, and so declared it again. */
export function withholdDeferred(tools: Tool[]): Tool[] {
  if (!offersSearch(tools)) return tools
  return tools.map((tool) =>
    tool.type !== "native" && tool.extra?.fields.defer_loading === true ? { ...tool, deferred: true } : tool,
  )
}

export function isSearchCall(part: OutputPart, { tools }: InternalRequest): boolean {
  return part.type === "tool-call" && part.name === NAME && !part.namespace && offersSearch(tools)
}

export function writeSearchCall(call: ToolCallPart, id: string, losses: Losses): ResponseToolSearchCall {
  return {
    type: "tool_search_call",
    id,
    call_id: call.id,
    execution: "client",
    arguments: replyArguments(call, losses),
    status: "completed",
  }
}
