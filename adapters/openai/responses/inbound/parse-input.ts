import { extraOf } from "../../../internal/extra.js"
import { isContent, type NativePart, type Part } from "../../../internal/parts.js"
import type { Message, Tool } from "../../../internal/request.js"
import { type PartWithCapsule, readSeal, restoreSeals } from "../../../seals/seals.js"
import { copyWith } from "../../../util/copy-with.js"
import { type JsonObject, omit } from "../../../util/json.js"
import { check } from "../../../util/validate.js"
import { reasoningText } from "../items.js"
import { ENCRYPTED, RESPONSES } from "../protocol.js"
import { owningResponse } from "./ids.js"
import { parseContent } from "./parse-content.js"
import { parseTools } from "./parse-tools.js"
import { itemSchemas } from "./schema.js"

function parseReasoning(item: JsonObject, path: string): PartWithCapsule {
  const { id, summary, content, encrypted_content, ...fields } = check(itemSchemas.reasoning, item, path)
  const capsule = readSeal(encrypted_content, ENCRYPTED)
  const bare = !encrypted_content || capsule.seal?.data === encrypted_content
  // Without encrypted content, the id alone lets OpenAI find reasoning that it has stored.
  if (bare && id) capsule.seal = { ...ENCRYPTED, data: encrypted_content ?? "", id }
  const extra = extraOf(RESPONSES, fields, {
    said: { summary: item.summary ?? undefined, content: item.content ?? undefined },
  })
  return { part: { type: "reasoning", text: reasoningText({ summary, content }), extra }, capsule }
}

function parseCall(type: string, item: JsonObject, path: string): Part {
  const custom = type === "custom_tool_call"
  const { call_id, name, namespace, ...rest } = check(
    custom ? itemSchemas.customCall : itemSchemas.functionCall,
    item,
    path,
  )
  const { arguments: json, input, ...fields } = rest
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

function parseOutput(type: string, item: JsonObject, path: string): Part {
  const { call_id, output, ...fields } = check(itemSchemas.output, item, path)
  const given =
    typeof output === "string" || Array.isArray(output)
      ? output
      : output == null
        ? ""
        : JSON.stringify(output)
  const content = parseContent(given, `${path}.output`).filter(isContent)
  return {
    type: "tool-result",
    callId: call_id,
    content,
    custom: type === "custom_tool_call_output",
    extra: extraOf(RESPONSES, fields),
  }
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
      this.#item(String(type), item, path)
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
      return this.#addMessage({ role: "user", parts: [parseOutput(type, item, path)], path })
    }
    const part: NativePart = { type: "native", protocol: RESPONSES, name: type, value: { type, ...item } }
    if (type !== "additional_tools" && type !== "tool_search_output") return this.#addToTurn({ part }, path)
    this.tools.push(...parseTools(check(itemSchemas.tools, item, path).tools, `${path}.tools`))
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
