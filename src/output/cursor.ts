import { isSpace, type Match, matchAt, type Pattern } from "./pattern.js"

/** A parser step. It yields when it needs more text, so a parser is written as if it had all of the text. */
export type Reading<Result = void> = Generator<void, Result, void>

export interface Found extends Match {
  /** The text that matched. */
  text: string
}

/** Text that is still arriving. No result depends on how it was cut into pieces. */
export class Cursor {
  /** What has arrived and has not been consumed. */
  buffer = ""
  ended = false

  take(length: number): string {
    const taken = this.buffer.slice(0, length)
    this.buffer = this.buffer.slice(length)
    return taken
  }

  /** The next character, without consuming it; `undefined` at the end. */
  *peek(offset = 0): Reading<string | undefined> {
    while (this.buffer.length <= offset && !this.ended) yield
    return this.buffer[offset]
  }

  putBack(text: string): void {
    this.buffer = text + this.buffer
  }

  /** The place of the next character, at or after `from`, that is not white space. */
  *pastSpace(from = 0): Reading<number> {
    let at = from
    while (isSpace(yield* this.peek(at))) at++
    return at
  }

  /** Whether nothing but white space is left, from this place on. */
  *endsAt(from = 0): Reading<boolean> {
    return (yield* this.pastSpace(from)) >= this.buffer.length
  }

  /** Whether the text so far, from this place on, is the start of one of the patterns. White space is skipped. */
  endsInside(patterns: readonly Pattern[], from = 0): boolean {
    const rest = this.buffer.slice(from).trimStart()
    return patterns.some((pattern) => "restAt" in (matchAt(pattern, rest, 0, false) ?? {}))
  }

  *skipSpace(): Reading {
    while (isSpace(yield* this.peek())) this.take(1)
  }

  /** The first pattern that comes next, white space aside. Nothing is consumed. */
  *lookAhead(patterns: readonly Pattern[], from = 0): Reading<Match | undefined> {
    const at = yield* this.pastSpace(from)
    for (;;) {
      const found = this.#first(patterns, at)
      if (found !== "partial") return found
      yield
    }
  }

  /** The same, but it consumes what it finds. */
  *accept(patterns: readonly Pattern[]): Reading<Found | undefined> {
    const match = yield* this.lookAhead(patterns)
    return match && { ...match, text: this.take(match.end) }
  }

  /** Passes text on until one of the patterns, holding back only what may be the start of one. */
  *scan(patterns: readonly Pattern[], pass: (text: string) => void): Reading<Found | undefined> {
    const starts = new Set(patterns.map(({ source }) => source[0]))
    for (;;) {
      let at = 0
      let found: Match | "partial" | undefined
      for (; at < this.buffer.length; at++) {
        found = starts.has(this.buffer[at]) ? this.#first(patterns, at) : undefined
        if (found) break
      }
      if (at > 0) pass(this.take(at))
      if (typeof found === "object") return { ...found, text: this.take(found.end - at) }
      if (this.ended) return undefined
      yield
    }
  }

  #first(patterns: readonly Pattern[], at: number): Match | "partial" | undefined {
    for (const pattern of patterns) {
      const match = matchAt(pattern, this.buffer, at, this.ended)
      if (match) return "end" in match ? match : "partial"
    }
    return undefined
  }
}
