import { extraOf } from "../../../internal/extra.js"
import { isContent, type NativePart, type Part } from "../../../internal/parts.js"
import type { Message, Tool } from "../../../internal/request.js"
import { spelling } from "../../../internal/spelling.js"
import { type PartWithCapsule, readSeal, restoreSeals } from "../../../seals/seals.js"
import { copyWith } from "../../../util/copy-with.js"
import { asList, isObject, type JsonObject, omit } from "../../../util/json.js"
import { asJsonText } from "../../../util/json-text.js"
import { check } from "../../../util/validate.js"
import { parseVendorItem } from "../../../vendor-tools/responses/items.js"
import { reasoningText } from "../items.js"
import { ENCRYPTED, RESPONSES } from "../protocol.js"
import { readSummary, TRIGGER } from "./compaction.js"
import { owningResponse } from "./ids.js"
import { parseContent } from "./parse-content.js"
import { parseTools } from "./parse-tools.js"
import { itemSchemas } from "./schema.js"
import { isClientSearch, parseSearchCall, parseSearchOutput } from "./tool-search.js"

function parseReasoning(item: JsonObject, path: string): PartWithCapsule {
  const { id, summary, content, encrypted_content, ...fields } = check(itemSchemas.reasoning, item, path)
  const capsule = readSeal(encrypted_content, ENCRYPTED)
  const bare = !encrypted_content || capsule.seal?.data === encrypted_content
  // Without encrypted content, the id alone lets OpenAI find reasoning that it has stored.
  if (bare && id) capsule.seal = { ...ENCRYPTED, data: encrypted_content ?? "", id }
  const text = reasoningText({ summary, content })
  const given = { summary: item.summary ?? undefined, content: item.content ?? undefined }
  const extra = extraOf(RESPONSES, fields, { spellings: { content: spelling(given, text) } })
  return { part: { type: "reasoning", text, extra }, capsule }
}

function parseCall(type: string, item: JsonObject, path: string): Part {
  const custom = type === "custom_tool_call"
  const schema = custom ? itemSchemas.customCall : itemSchemas.functionCall
  const { call_id, name, namespace, arguments: json, input, ...fields } = check(schema, item, path)
  const text = String((custom ? input : json) ?? "")
  return {
    type: "tool-call",
    id: call_id,
    name,
    namespace,
    arguments: text,
    custom: custom || undefined,
    extra: extraOf(RESPONSES, fields),
  }
}

function parseOutput(type: string, item: JsonObject, path: string): Part[] {
  const { call_id, output, ...fields } = check(itemSchemas.output, item, path)
  const given = Array.isArray(output) ? output : asJsonText(output)
  const content = parseContent(given, `${path}.output`).filter(isContent)
  // Codex reports some events, such as a task that has finished, as an output that answers no call.
  if (!call_id) return [{ type: "text", text: `Output of ${fields.name ?? "a tool"}:` }, ...content]
  const custom = type === "custom_tool_call_output"
  return [{ type: "tool-result", callId: call_id, content, custom, extra: extraOf(RESPONSES, fields) }]
}

/** How OpenAI's encrypted texts begin. */
const CIPHERTEXT = /^gAAAA[\w=-]+$/

/**
 * One Codex agent's message to another, or `undefined` if only OpenAI can read it. Codex labels the task as
 * encrypted even if the model that wrote it has no encryption.
 */
function parseAgentMessage(item: JsonObject, path: string): Part[] | undefined {
  const { content } = check(itemSchemas.agentMessage, item, path)
  if (typeof content === "string") return parseContent(content, path)
  const blocks = asList(content).map((block) =>
    isObject(block) && block.type === "encrypted_content"
      ? { type: "input_text", text: block.encrypted_content }
      : block,
  )
  const parts = parseContent(blocks, `${path}.content`)
  return parts.some((part) => part.type === "text" && CIPHERTEXT.test(part.text)) ? undefined : parts
}

/** Reads `input`. One assistant turn is several consecutive items there, and becomes one message. */
export class InputReader {
  readonly messages: Message[] = []
  /** Tools that items of the input declare. */
  readonly tools: Tool[] = []
  #turn?: { parts: PartWithCapsule[]; path: string }

  read(items: readonly unknown[]): this {
    for (const [at, value] of items.entries()) {
      const path = `input[${at}]`
      const whole = check(itemSchemas.any, value, path)
      const { type = whole.role ? "message" : "item_reference", ...item } = owningResponse(whole.id)
        ? omit(whole, ["id"])
        : whole
      // A trigger that is not last has been answered already.
      if (type !== TRIGGER || at === items.length - 1) this.#item(String(type), item, path)
    }
    this.#endTurn()
    return this
  }

  #item(type: string, item: JsonObject, path: string): void {
    if (type === "message") return this.#message(item, path)
    if (type === "reasoning") return this.#addToTurn(parseReasoning(item, path), path)
    if (type === "function_call" || type === "custom_tool_call")
      return this.#addToTurn({ part: parseCall(type, item, path) }, path)
    if (type === "function_call_output" || type === "custom_tool_call_output") {
      return this.#addMessage({ role: "user", parts: parseOutput(type, item, path), path })
    }
    const fromAgent = type === "agent_message" && parseAgentMessage(item, path)
    if (fromAgent) return this.#addMessage({ role: "user", parts: fromAgent, path })
    const value = { type, ...item }
    if (type === "tool_search_call" && isClientSearch(value))
      return this.#addToTurn({ part: parseSearchCall(value, path) }, path)
    const ofVendorTool = parseVendorItem(value, path)
    if (ofVendorTool?.type === "tool-call") return this.#addToTurn({ part: ofVendorTool }, path)
    if (ofVendorTool) return this.#addMessage({ role: "user", parts: [ofVendorTool], path })
    const summary = readSummary(value, path)
    const part: NativePart = { type: "native", protocol: RESPONSES, name: type, value, summary }
    if (type !== "additional_tools" && type !== "tool_search_output") return this.#addToTurn({ part }, path)
    const tools = parseTools(check(itemSchemas.tools, item, path).tools, `${path}.tools`)
    this.tools.push(...tools)
    if (isClientSearch(value))
      return this.#addMessage({ role: "user", parts: [parseSearchOutput(value, tools, path)], path })
    this.#addToTurn({ part: { ...part, carried: true } }, path)
  }

  #message(item: JsonObject, path: string): void {
    const { role, content, ...fields } = check(itemSchemas.message, item, path)
    const parts = parseContent(content, `${path}.content`)
    if (role !== "assistant") {
      return this.#addMessage({
        role: role === "user" ? role : "system",
        developer: role === "developer",
        parts,
        path,
        extra: extraOf(RESPONSES, fields),
      })
    }
    // The turn's message merges several items, so each part keeps the fields of the item that it came from.
    for (const part of parts)
      this.#addToTurn(
        { part: copyWith(part, { extra: extraOf(RESPONSES, { ...part.extra?.fields, ...fields }) }) },
        path,
      )
  }

  #addToTurn(part: PartWithCapsule, path: string): void {
    this.#turn ??= { parts: [], path }
    this.#turn.parts.push(part)
  }

  #addMessage(message: Message): void {
    this.#endTurn()
    this.messages.push(message)
  }

  #endTurn(): void {
    if (this.#turn)
      this.messages.push({ role: "assistant", parts: restoreSeals(this.#turn.parts), path: this.#turn.path })
    this.#turn = undefined
  }
}
