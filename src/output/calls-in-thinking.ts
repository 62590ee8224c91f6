import { Cursor, type Reading } from "./cursor.js"
import { OutputParser, type Syntax } from "./parser.js"
import { pattern } from "./pattern.js"
import { openingsOf } from "./read-calls.js"

type Calls = NonNullable<Syntax["calls"]>

/**
 * A server that splits off the thinking leaves a call in it when the model never closed its thinking. This passes
 * thinking on unchanged, but holds back whatever may be the calls at its end.
 */
export class CallsInThinking {
  /** The text from a call's opening on, for as long as it has been nothing but calls. */
  #held = ""
  readonly #cursor = new Cursor()
  readonly #reading: Reading
  #openCalls = 0
  #wholeCalls = 0
  #hasProse = false

  constructor(
    private readonly calls: Calls,
    private readonly pass: (thinking: string) => void,
  ) {
    this.#reading = this.#read()
  }

  push(thinking: string): void {
    this.#cursor.buffer += thinking
    this.#reading.next()
  }

  /** Ends the thinking. With `takeCalls`, whole calls at its end are returned as text, and not passed on. */
  end(takeCalls: boolean): string | undefined {
    this.#cursor.ended = true
    this.#reading.next()
    const areCalls = !this.#hasProse && this.#wholeCalls > 0 && this.#wholeCalls === this.#openCalls
    if (takeCalls && areCalls) return this.#held
    this.pass(this.#held)
    return undefined
  }

  *#read(): Reading {
    const cursor = this.#cursor
    const openings = this.calls.formats.flatMap((format) =>
      [...openingsOf(format), format.bareHead, format.envelope].flatMap((source) =>
        source ? pattern(source) : [],
      ),
    )
    for (
      let found = yield* cursor.scan(openings, this.pass);
      found;
      found = yield* cursor.scan(openings, this.pass)
    ) {
      cursor.putBack(found.text)
      const trial = this.#startTrial()
      // One character at a time, so that the next opening is still in the cursor when prose turns up.
      while (!this.#hasProse && (yield* cursor.peek()) !== undefined) {
        const char = cursor.take(1)
        this.#held += char
        trial.push(char)
      }
      if (!this.#hasProse) return trial.end(false)
      this.pass(this.#held)
      this.#held = ""
    }
  }

  #startTrial(): OutputParser {
    this.#openCalls = this.#wholeCalls = 0
    this.#hasProse = false
    return new OutputParser(
      { calls: this.calls },
      {
        write: (_, text) => {
          this.#hasProse ||= text.trim() !== ""
        },
        openCall: (name) => {
          this.#openCalls++
          this.#hasProse ||= !this.calls.tools.has(name)
        },
        appendCall() {},
        closeCall: () => this.#wholeCalls++,
      },
    )
  }
}
