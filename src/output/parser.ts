import { Cursor, type Found, type Reading } from "./cursor.js"
import type { CallFormat } from "./formats.js"
import { type Match, type Pattern, pattern } from "./pattern.js"
import { CallMarkupReader, type ToolSchemas } from "./read-calls.js"
import type { Sink } from "./sink.js"
import { markersOf, type ThinkingFormat } from "./thinking-formats.js"

export interface Syntax {
  thinking?: ThinkingFormat
  /** The prompt has opened the thinking already. */
  startsThinking?: boolean
  /** Absent when the model may not call tools, so that their markup is only text. */
  calls?: { formats: readonly CallFormat[]; tools: ToolSchemas }
  /** What opens each answer, in a model that addresses its messages. It is removed from the text. */
  answerHeader?: string
  /** The control tokens that occur in markup. Outside markup they are removed from the text. */
  hidden?: readonly string[]
}

/** `start` lasts while only white space and framing have come, so that thinking can still open. */
export type ParserPhase = "start" | "thinking" | "answer" | "calls"

/** Splits a model's raw text into thinking, text and tool calls while it arrives. */
export class OutputParser {
  phase: ParserPhase
  /** Whether the last thing that was passed on ended a line, or was markup. */
  atLineStart = true
  /** Whether any text of the answer has been passed on. */
  hasAnswered = false
  /** Whether a tool has been called. */
  hasCalled = false
  readonly #cursor = new Cursor()
  readonly #readers: CallMarkupReader[]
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
    this.#readers = formats.map((format) => new CallMarkupReader(format, tools, this.#cursor, sink))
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
    if (truncated && this.#endsInOpening()) this.#dropCutMarkup()
    this.#cursor.ended = true
    this.#reading.next()
  }

  /** Whether the text ends inside a call's opening. Prose can end in its first characters, so it takes a whole tag. */
  #endsInOpening(): boolean {
    const openings = this.#readers.flatMap((reader) => reader.openings)
    return this.phase !== "calls" && /[>\]]/.test(this.heldBack) && this.#cursor.endsInside(openings)
  }

  #dropCutMarkup(): void {
    this.#cursor.buffer = ""
    this.#onMarkup()
  }

  *#read(): Reading {
    const { thinking, answerHeader, hidden = [] } = this.syntax
    const opens = markersOf(thinking).map(({ open }) => pattern(open))
    const closes = markersOf(thinking).map(({ close }) => pattern(close))
    const framing = (thinking?.framing ?? []).map(pattern)
    const hiddenTokens = hidden.map(pattern)
    const openings = [...new Set(this.#readers.flatMap((reader) => reader.openings))]
    const noCalls = [answerHeader, ...this.#readers.map(({ format }) => format.noCall)].flatMap((source) =>
      source ? [pattern(source)] : [],
    )
    const markers = [...openings, ...noCalls, ...opens, ...closes, ...framing, ...hiddenTokens]
    for (;;) {
      const found = yield* this.#cursor.scan(markers, (text) => this.#pass(text))
      if (!found) break
      if (openings.includes(found.pattern)) yield* this.#readCalls(found, noCalls)
      else if (noCalls.includes(found.pattern)) this.#onNoCall(found)
      else if (opens.includes(found.pattern)) this.#open(found)
      else if (closes.includes(found.pattern)) this.#close(found)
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

  /** Inside a line, an empty list of calls is taken for a mention of the syntax. */
  #onNoCall(found: Found): void {
    if (this.phase === "thinking" || !this.atLineStart) this.#passAsText(found)
    else if (!this.hasAnswered) this.#onMarkup()
  }

  *#readCalls(found: Found, noCalls: readonly Pattern[]): Reading {
    const cursor = this.#cursor
    const before = this.phase
    const thinks = before === "thinking"
    cursor.putBack(found.text)
    // Formats can share an opening, and differ only in the arguments or in the section's end.
    const fitting: [CallMarkupReader, Match][] = []
    for (const reader of this.#readers) {
      if (reader.format.anchored && (this.hasAnswered || thinks)) continue
      const opening = yield* reader.findOpening(this.atLineStart && !thinks)
      if (opening) fitting.push([reader, opening])
    }
    const [reader, opening] = fitting[0] ?? []
    if (!reader || !opening) {
      const noCall = yield* cursor.accept(noCalls)
      return noCall
        ? this.#onNoCall(noCall)
        : this.#passAsText({ ...found, text: cursor.take(found.text.length) })
    }
    this.phase = "calls"
    const text = yield* reader.read(opening)
    if (text === undefined) yield* cursor.accept(fitting.flatMap(([{ closings }]) => closings))
    this.phase = text === undefined ? "answer" : before
    if (text !== undefined) return this.#pass(text)
    this.hasCalled = true
    if (reader.truncated) this.#dropCutMarkup()
    this.#onMarkup()
  }

  #onMarkup(): void {
    this.#space = ""
    this.#afterMarkup = this.atLineStart = true
  }

  #pass(text: string): void {
    // If no markup can come, white space is passed on at once, and not held back to see what follows it.
    const { thinking, calls, answerHeader } = this.syntax
    if (!thinking && !calls && !answerHeader) return this.sink.write("text", text)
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
