import type { Extra } from "../internal/extra.js"
import type { OutputPart, Seal, ToolCallPart } from "../internal/parts.js"
import type { Finish, PartEnding, StreamChunk, TokenLogprob } from "../internal/response.js"
import { isObject, type JsonObject, tryParse } from "../util/json.js"
import { CallArguments } from "./call-arguments.js"

export type CallStart = Pick<ToolCallPart, "name" | "namespace" | "custom" | "seal" | "extra"> & {
  id?: string | null
}

/**
 * Converts a custom tool's free text to a function's `{"input": text}`, or back. Both wait for the complete
 * text.
 */
export type ArgumentConversion = "wrap" | "unwrap"

/** What a choice needs from the reply that it is part of. */
export interface ChoiceParent {
  /** The client's protocol. */
  readonly client: string
  emit(chunk: StreamChunk): void
  /** The call under the name that the client knows, and the conversion that its arguments need. */
  identify(call: CallStart): { part: ToolCallPart; conversion?: ArgumentConversion }
}

export interface OpenPart {
  readonly index: number
  readonly part: OutputPart
  readonly conversion?: ArgumentConversion
  /** Set for a call whose arguments arrive as JSON. */
  readonly json?: CallArguments
  /** A tool call's arguments so far, as they came. */
  body: string
  ending: PartEnding
  closed: boolean
}

type TextType = "text" | "reasoning" | "refusal"

/** The protocols whose clients get each text as a block of its own. The others get them all as one string. */
const SEPARATE_TEXTS = ["anthropic", "openai-responses"]

/** Writes one choice's chunks: it numbers the parts, opens and closes them, and settles the finish reason. */
export class ChoiceWriter {
  /** Kept until the stream ends, since some providers send more of the answer after it. */
  finish?: Finish
  #count = 0
  readonly #open = new Set<OpenPart>()
  /** Calls whose arguments are whole. They end when the next part starts. */
  readonly #complete = new Set<OpenPart>()
  #cutCall = false
  /** The latest delta of text, and whether the next begins a new paragraph. */
  #lastText = ""
  #paragraph = false
  #text?: OpenPart
  #calls = 0
  #logprobs?: TokenLogprob[]

  constructor(
    private readonly choice: number,
    private readonly parent: ChoiceParent,
  ) {}

  /**
   * Appends to the open text, thinking or refusal. If the open part has another type, it starts a new one.
   */
  write(type: TextType, delta: string | null | undefined): void {
    if (delta) this.append(this.currentText(type), delta)
  }

  currentText(type: TextType): OpenPart {
    return this.#text?.part.type === type ? this.#text : this.openText(type)
  }

  openText(type: TextType, extra?: Extra): OpenPart {
    this.#text = this.openPart({ type, text: "", extra })
    return this.#text
  }

  /** Seals and ends the open part of this type. If there is none, it writes an empty part with the seal. */
  seal(type: "text" | "reasoning", seal: Seal): void {
    this.close(this.currentText(type), { seal })
  }

  openCall(call: CallStart): OpenPart {
    const { part, conversion } = this.parent.identify(call)
    return this.openPart(part, conversion)
  }

  /** Starts a part just as it is given. It stays open until it is closed. */
  openPart(part: OutputPart, conversion?: ArgumentConversion): OpenPart {
    this.#closeFinishedParts()
    if (part.type === "tool-call") this.#calls++
    return this.#start(part, conversion)
  }

  /** Set `aside` for a note about the open text, such as a citation. That text then stays open. */
  openNative(protocol: string, name: string, value: JsonObject, aside = false): OpenPart {
    const part = { type: "native", protocol, name, value } as const
    if (!aside && protocol !== this.parent.client) this.startParagraph()
    return aside ? this.#start(part) : this.openPart(part)
  }

  /** Keeps the next text from running into the last, as in "Checking nowIt is sunny", for clients that join them. */
  startParagraph(): void {
    this.#paragraph = this.#lastText !== "" && !SEPARATE_TEXTS.includes(this.parent.client)
  }

  get client(): string {
    return this.parent.client
  }

  get hasCall(): boolean {
    return this.#calls > 0
  }

  /** Whether the arguments of some call stop in the middle of their JSON. */
  get hasCutCall(): boolean {
    return this.#cutCall || [...this.#open].some(({ json }) => json?.unterminated)
  }

  append(open: OpenPart, delta: string | null | undefined): void {
    if (!delta || open.closed) return
    if (open.part.type === "text") return this.#delta(open, this.#withParagraphBreak(delta))
    if (open.part.type !== "tool-call") return this.#delta(open, delta)
    open.body += delta
    const ready = open.json ? open.json.push(delta) : delta
    if (open.conversion) return
    this.#delta(open, ready)
    if (open.json?.complete) this.#complete.add(open)
  }

  event(open: OpenPart, protocol: string, event: JsonObject): void {
    if (!open.closed)
      this.parent.emit({ type: "part-event", choice: this.choice, index: open.index, protocol, event })
  }

  /** These go out with the next delta. */
  addLogprobs(tokens: TokenLogprob[] | undefined): void {
    for (const token of tokens ?? []) {
      this.#logprobs ??= []
      this.#logprobs.push(token)
    }
  }

  close(open: OpenPart, ending: PartEnding = {}): void {
    if (open.closed) return
    if (open.json?.unterminated) this.#cutCall = true
    this.#delta(open, this.#heldArguments(open))
    open.closed = true
    this.#open.delete(open)
    this.#complete.delete(open)
    if (this.#text === open) this.#text = undefined
    this.parent.emit({ type: "part-end", choice: this.choice, index: open.index, ...open.ending, ...ending })
  }

  end(): void {
    for (const open of this.#open) this.close(open)
    const finish = this.finish ?? { reason: "stop" }
    // Providers send "stop" with calls and "tool_calls" without any. Clients act on the reason, so it is set
    // from the parts.
    const endedNormally = finish.reason === "stop" || finish.reason === "tool-calls"
    const reason = endedNormally ? (this.#calls > 0 ? "tool-calls" : "stop") : finish.reason
    this.parent.emit({
      type: "finish",
      choice: this.choice,
      finish: { ...finish, reason },
      logprobs: this.#logprobs,
    })
  }

  #withParagraphBreak(delta: string): string {
    const runsOn = this.#paragraph && !this.#lastText.endsWith("\n") && !delta.startsWith("\n")
    this.#paragraph = false
    this.#lastText = delta
    return runsOn ? `\n\n${delta}` : delta
  }

  #heldArguments({ body, conversion, json }: OpenPart): string {
    if (conversion === "wrap") return JSON.stringify({ input: body })
    const held = json?.end(this.finish?.reason === "length") ?? ""
    if (conversion !== "unwrap") return held
    const parsed = tryParse(json?.text ?? "")
    return isObject(parsed) && typeof parsed.input === "string" ? parsed.input : body
  }

  /**
   * Closes the open text and any complete calls. A call with unfinished JSON stays open, because more of it
   * may follow.
   */
  #closeFinishedParts(): void {
    for (const open of this.#complete) this.close(open)
    if (this.#text) this.close(this.#text)
  }

  #start(part: OutputPart, conversion?: ArgumentConversion): OpenPart {
    const isJson = part.type === "tool-call" && (conversion ? conversion === "unwrap" : !part.custom)
    const json = isJson ? new CallArguments() : undefined
    const open = { index: this.#count++, part, conversion, json, body: "", ending: {}, closed: false }
    this.#open.add(open)
    this.parent.emit({ type: "part-start", choice: this.choice, index: open.index, part })
    return open
  }

  #delta({ index }: OpenPart, delta: string): void {
    if (!delta) return
    this.parent.emit({ type: "part-delta", choice: this.choice, index, delta, logprobs: this.#logprobs })
    this.#logprobs = undefined
  }
}
