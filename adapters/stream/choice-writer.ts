import type { Extra } from "../internal/extra.js"
import type { OutputPart, Seal, ToolCallPart } from "../internal/parts.js"
import type { Finish, PartEnding, StreamChunk, TokenLogprob } from "../internal/response.js"
import { isObject, type JsonObject, tryParse } from "../util/json.js"

export type CallStart = Pick<ToolCallPart, "name" | "namespace" | "custom" | "seal" | "extra"> & {
  id?: string | null
}

/** Between a custom tool's free text and a function's `{"input": text}`. Either needs all of the text first. */
export type Rewrite = "wrap" | "unwrap"

/** What a choice needs from the reply that it is part of. */
export interface ChoiceHost {
  emit(chunk: StreamChunk): void
  /** The call as the caller knows it, and what its arguments need to get there. */
  identify(call: CallStart): { part: ToolCallPart; rewrite?: Rewrite }
}

export interface OpenPart {
  readonly index: number
  readonly part: OutputPart
  readonly rewrite?: Rewrite
  /** A tool call's arguments so far. */
  body: string
  /** How much of `body` has been sent. */
  sent: number
  ending: PartEnding
  closed: boolean
}

type Prose = "text" | "reasoning" | "refusal"

/** Arguments that may yet turn out to mean "none": blank, or the start of `null`. */
const NO_ARGUMENTS_YET = /^\s*(n(u(ll?)?)?)?\s*$/

/** Writes one choice's chunks: it numbers the parts, opens and closes them, and settles the finish reason. */
export class ChoiceWriter {
  /** Kept until the stream ends, since some providers send more of the answer after it. */
  finish?: Finish
  #count = 0
  #open: OpenPart[] = []
  #prose?: OpenPart
  #calls = 0
  #logprobs?: TokenLogprob[]

  constructor(
    private readonly choice: number,
    private readonly host: ChoiceHost,
  ) {}

  /** Adds to the running text, thinking or refusal, or starts a new one. */
  write(type: Prose, delta: string | null | undefined): void {
    if (delta) this.append(this.prose(type), delta)
  }

  prose(type: Prose): OpenPart {
    return this.#prose?.part.type === type ? this.#prose : this.openProse(type)
  }

  openProse(type: Prose, extra?: Extra): OpenPart {
    this.#makeWay()
    this.#prose = this.#start({ type, text: "", extra })
    return this.#prose
  }

  /** Seals the running part of this type, or an empty one, and ends it. */
  seal(type: "text" | "reasoning", seal: Seal): void {
    this.close(this.prose(type), { seal })
  }

  openCall(call: CallStart): OpenPart {
    this.#makeWay()
    this.#calls++
    const { part, rewrite } = this.host.identify(call)
    return this.#start(part, rewrite)
  }

  /** Starts a part just as it is given. It stays open until it is closed. */
  openPart(part: OutputPart): OpenPart {
    this.#makeWay()
    if (part.type === "tool-call") this.#calls++
    return this.#start(part)
  }

  /** `aside` is for a note about the running text, which therefore goes on. */
  openNative(protocol: string, name: string, value: JsonObject, aside = false): OpenPart {
    const part = { type: "native", protocol, name, value } as const
    return aside ? this.#start(part) : this.openPart(part)
  }

  append(open: OpenPart, delta: string | null | undefined): void {
    if (!delta || open.closed) return
    if (open.part.type !== "tool-call") return this.#delta(open, delta)
    open.body += delta
    if (open.rewrite || (open.sent === 0 && !open.part.custom && NO_ARGUMENTS_YET.test(open.body))) return
    this.#delta(open, open.sent === 0 ? open.body : delta)
    open.sent = open.body.length
  }

  event(open: OpenPart, protocol: string, event: JsonObject): void {
    if (!open.closed)
      this.host.emit({ type: "part-event", choice: this.choice, index: open.index, protocol, event })
  }

  /** These go out with the next delta. */
  addLogprobs(tokens: TokenLogprob[] | undefined): void {
    if (tokens?.length) this.#logprobs = (this.#logprobs ?? []).concat(tokens)
  }

  close(open: OpenPart, ending: PartEnding = {}): void {
    if (open.closed) return
    if (open.part.type === "tool-call" && open.sent === 0)
      this.#delta(open, this.#heldArguments(open, open.part))
    open.closed = true
    this.#open = this.#open.filter((other) => other !== open)
    if (this.#prose === open) this.#prose = undefined
    this.host.emit({ type: "part-end", choice: this.choice, index: open.index, ...open.ending, ...ending })
  }

  end(): void {
    for (const open of this.#open) this.close(open)
    const finish = this.finish ?? { reason: "stop" }
    // Providers say "stop" beside calls and "tool_calls" without any; clients act on this word.
    const natural = finish.reason === "stop" || finish.reason === "tool-calls"
    const reason = natural ? (this.#calls > 0 ? "tool-calls" : "stop") : finish.reason
    this.host.emit({
      type: "finish",
      choice: this.choice,
      finish: { ...finish, reason },
      logprobs: this.#logprobs,
    })
  }

  #heldArguments({ body, rewrite }: OpenPart, call: ToolCallPart): string {
    if (rewrite === "wrap") return JSON.stringify({ input: body })
    if (rewrite === "unwrap") {
      const parsed = tryParse(body)
      return isObject(parsed) && typeof parsed.input === "string" ? parsed.input : body
    }
    return call.custom || this.finish?.reason === "length" ? body : "{}"
  }

  /** Ends what a new part supersedes. A call stays open while its JSON is unfinished: more may interleave. */
  #makeWay(): void {
    for (const open of this.#open) {
      const whole =
        open.part.type === "tool-call" && !open.part.custom && !open.rewrite && isObject(tryParse(open.body))
      if (whole || open === this.#prose) this.close(open)
    }
  }

  #start(part: OutputPart, rewrite?: Rewrite): OpenPart {
    const open = { index: this.#count++, part, rewrite, body: "", sent: 0, ending: {}, closed: false }
    this.#open.push(open)
    this.host.emit({ type: "part-start", choice: this.choice, index: open.index, part })
    return open
  }

  #delta({ index }: OpenPart, delta: string): void {
    if (!delta) return
    this.host.emit({ type: "part-delta", choice: this.choice, index, delta, logprobs: this.#logprobs })
    this.#logprobs = undefined
  }
}
