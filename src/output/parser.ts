import { Cursor, type Found, type Reading } from "./cursor.js"
import type { CallFormat } from "./formats.js"
import { pattern } from "./pattern.js"
import { CallReader, type ToolSchemas } from "./read-calls.js"
import type { Sink } from "./sink.js"
import type { ThinkingFormat } from "./thinking-formats.js"

export interface Syntax {
  thinking?: ThinkingFormat
  /** The prompt has opened the thinking already. */
  startsThinking?: boolean
  /** Absent when the model may not call tools, so that their markup is only text. */
  calls?: { formats: readonly CallFormat[]; tools: ToolSchemas }
  /** The control tokens that occur in markup. Outside markup they are removed from the text. */
  hidden?: readonly string[]
}

/** `start` lasts while only white space and framing have come, so that thinking can still open. */
export type Phase = "start" | "thinking" | "answer" | "calls"

/** Splits a model's raw text into thinking, text and tool calls while it arrives. */
export class OutputParser {
  phase: Phase
  /** Whether the last thing that was passed on ended a line, or was markup. */
  atLineStart = true
  /** Whether any text of the answer has been passed on. */
  hasAnswered = false
  /** Whether a tool has been called. */
  hasCalled = false
  readonly #cursor = new Cursor()
  readonly #readers: CallReader[]
  readonly #reading: Reading
  /** White space that is dropped if markup follows it. */
  #space = ""
  #afterMarkup: boolean

  constructor(
    private readonly syntax: Syntax,
    private readonly sink: Sink,
  ) {
    this.phase = syntax.startsThinking ? "thinking" : "start"
    this.#afterMarkup = this.phase === "thinking"
    const { formats = [], tools = new Map() } = syntax.calls ?? {}
    this.#readers = formats.map((format) => new CallReader(format, tools, this.#cursor, sink))
    this.#reading = this.#read()
  }

  /** The text that is held back because it may be the start of markup. */
  get heldBack(): string {
    return this.#cursor.buffer
  }

  push(text: string): void {
    this.#cursor.buffer += text
    this.#reading.next()
  }

  /** `truncated` says that the token limit ended the text, and not the model. */
  end(truncated: boolean): void {
    for (const reader of this.#readers) reader.truncated = truncated
    this.#cursor.ended = true
    this.#reading.next()
  }

  *#read(): Reading {
    const { thinking, hidden = [] } = this.syntax
    const [open, close] = thinking ? [pattern(thinking.open), pattern(thinking.close)] : []
    const framing = (thinking?.framing ?? []).map(pattern)
    const hiddenTokens = hidden.map(pattern)
    const openings = this.#readers.flatMap((reader) => reader.openings)
    const markers = [...openings, open, close, ...framing, ...hiddenTokens].filter(
      (marker) => marker !== undefined,
    )
    for (;;) {
      const found = yield* this.#cursor.scan(markers, (text) => this.#pass(text))
      if (!found) break
      const reader = this.#readers.find((one) => one.openings.includes(found.pattern))
      if (reader) yield* this.#readCalls(reader, found)
      else if (found.pattern === open) this.#open(found)
      else if (found.pattern === close) this.#close(found)
      else if (framing.includes(found.pattern) && !this.hasAnswered) this.#onMarkup()
    }
    if (this.phase !== "thinking" && !this.#afterMarkup) this.sink.write("text", this.#space)
  }

  /** Thinking opens only before the answer, except in models that write their turn as several messages. */
  #open(found: Found): void {
    const late =
      this.phase === "thinking" ? !this.#afterMarkup : this.hasAnswered && !this.syntax.thinking?.resume
    if (late) return this.#passAsText(found)
    this.phase = "thinking"
    this.#onMarkup()
  }

  #close(found: Found): void {
    const stray = this.phase !== "thinking" && !this.#afterMarkup && this.hasAnswered
    if (stray && !this.syntax.thinking?.resume) return this.#passAsText(found)
    this.phase = "answer"
    this.#onMarkup()
  }

  /** A marker in the wrong place is passed on as text, without its control tokens. */
  #passAsText({ text }: Found): void {
    this.#pass((this.syntax.hidden ?? []).reduce((shown, token) => shown.replaceAll(token, ""), text))
  }

  *#readCalls(calls: CallReader, opening: Found): Reading {
    const { NAME } = opening.values
    // Prose can mention the syntax. It is a call if it names a tool, or starts a line outside thinking.
    const known = NAME === undefined || calls.tools.has(NAME)
    const startsLine = this.atLineStart && this.phase !== "thinking" && !calls.format.anchored
    const misplaced = calls.format.anchored && (this.hasAnswered || this.phase === "thinking")
    if ((!known && !startsLine) || misplaced) return this.#passAsText(opening)
    const before = this.phase
    this.phase = "calls"
    const text = yield* calls.read(opening)
    this.phase = text === undefined ? "answer" : before
    if (text !== undefined) return this.#pass(text)
    this.hasCalled = true
    this.#onMarkup()
  }

  #onMarkup(): void {
    this.#space = ""
    this.#afterMarkup = this.atLineStart = true
  }

  #pass(text: string): void {
    // With no markup to come, white space need not wait to see what follows it.
    if (!this.syntax.thinking && !this.syntax.calls) return this.sink.write("text", text)
    const body = text.trimEnd()
    if (body !== "") {
      const thinks = this.phase === "thinking"
      this.sink.write(
        thinks ? "reasoning" : "text",
        this.#afterMarkup ? body.trimStart() : this.#space + body,
      )
      if (!thinks) this.phase = "answer"
      this.hasAnswered ||= !thinks
      this.#space = ""
      this.#afterMarkup = this.atLineStart = false
    }
    this.#space += text.slice(body.length)
    this.atLineStart ||= this.#space.includes("\n")
  }
}
