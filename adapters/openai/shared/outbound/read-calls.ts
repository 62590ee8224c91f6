import type { ChatCompletionChunk } from "openai/resources/chat/completions"
import { THOUGHT } from "../../../gemini/protocol.js"
import { extraOf } from "../../../internal/extra.js"
import type { ChoiceWriter, OpenPart } from "../../../stream/choice-writer.js"
import { omit } from "../../../util/json.js"
import { asJsonText } from "../../../util/json-text.js"
import type { Loose } from "../../../util/vendor-types.js"
import { CHAT } from "../protocol.js"

export type WireToolCall = Loose<
  ChatCompletionChunk.Choice.Delta.ToolCall & {
    custom: { name: string; input: string }
    extra_content: { google: { thought_signature: string } }
  }
>

interface Call {
  index?: number | null
  id?: string | null
  name: string
  /** Unset until the name is known, which a few servers send after the first arguments. */
  open?: OpenPart
  argumentsBeforeName: string
}

/** Follows one choice's tool calls, whose indexes and ids may be missing, repeated or start anywhere. */
export class CallReader {
  /** The latest call with each index and each id. */
  readonly #byIndex = new Map<number, Call>()
  readonly #byId = new Map<string, Call>()
  #last?: Call

  constructor(private readonly choice: ChoiceWriter) {}

  /** `whole` is set for a unary reply, in which every entry is a separate call. */
  read(wire: WireToolCall, whole: boolean): void {
    const custom = !wire.function?.name && Boolean(wire.custom?.name)
    const name = (custom ? wire.custom?.name : wire.function?.name) ?? ""
    const text = asJsonText(wire.function?.arguments || wire.custom?.input)
    let call = whole ? undefined : this.#continued(wire, name, text)
    if (!call) {
      call = { index: wire.index, id: wire.id, name: "", argumentsBeforeName: "" }
      this.#last = call
      if (wire.index != null) this.#byIndex.set(wire.index, call)
    }
    call.id ||= wire.id
    if (call.id) this.#byId.set(call.id, call)
    if (call.open) return this.choice.append(call.open, text)
    call.argumentsBeforeName += text
    if (!name) return
    // Google's chat endpoint puts Gemini's signature here.
    const signature = wire.extra_content?.google?.thought_signature
    call.name = name
    call.open = this.choice.openCall({
      id: call.id,
      name,
      custom,
      seal: signature ? { ...THOUGHT, data: signature } : undefined,
      extra: extraOf(CHAT, omit(wire, ["index", "id", "type", "function", "custom"])),
    })
    this.choice.append(call.open, call.argumentsBeforeName)
  }

  /** The call that this delta continues, or `undefined` if it begins a new one. */
  #continued({ index, id }: WireToolCall, name: string, text: string): Call | undefined {
    const sameId = id ? this.#byId.get(id) : undefined
    const call =
      sameId && (index == null || sameId.index === index)
        ? sameId
        : index == null
          ? this.#last
          : this.#byIndex.get(index)
    if (!name) return call ?? sameId
    if (!call?.open) return call
    if (name !== call.name || (id && call.id && id !== call.id)) return undefined
    // Some servers repeat the name on every delta. A name starts a new call only once the last call's
    // arguments are complete. Under the same id, `{}` was a placeholder for them.
    const { json } = call.open
    return text.trim() !== "" && (json?.complete || (json?.emptyObject && call !== sameId)) ? undefined : call
  }
}
