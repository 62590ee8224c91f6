import type { OutputParser } from "../../output/parser.js"
import { matchAt, type Pattern, pattern, type Unfinished } from "../../output/pattern.js"
import { openingsOf } from "../../output/read-calls.js"
import type { GrammarState } from "../runners/embedded/native.js"
import type { Restraint } from "../runners/embedded/sampler.js"
import type { Vocabulary } from "../runners/embedded/vocabulary.js"
import type { Constraints } from "./request-grammar.js"

export interface SteeringPlan {
  constraints: Constraints
  /** Tokens that are never sampled. */
  banned: readonly number[]
  /** Control tokens that are no markup of this model's. A grammar would take them for their text. */
  meaningless: readonly number[]
  minTokens: number
  /** The most tokens of thinking, and the text that ends it. */
  thinkingLimit?: { tokens: number; closing: string }
}

/** Whether enough of a call's opening has been written to be sure that it is one. */
function commits({ pattern: { source }, rest }: Unfinished, placed: boolean): boolean {
  // Prose can mention a marker, so one that is not at a line's start must be followed up to the name.
  const marker = /^(<[^>]*>|\[\w+\])/.exec(source)?.[0]
  const ownMarker = marker !== undefined && /call|tool|action/i.test(marker)
  return rest >= source.indexOf("$NAME") || (placed && ownMarker && rest >= marker.length)
}

/** Watches what the parser makes of an answer, and decides what may be sampled next. */
export class Steering {
  /** Tokens that are written in place of sampled ones. */
  readonly forced: number[] = []
  readonly #openings: readonly Pattern[]
  #restraint?: Restraint
  #grammar?: GrammarState
  /** The grammar in force only decides between thinking first and answering at once. */
  #gate = false
  #endless = false
  #thought = 0

  constructor(
    private readonly plan: SteeringPlan,
    private readonly parser: OutputParser,
    private readonly vocabulary: Vocabulary,
    private readonly start: (gbnf: string) => GrammarState,
  ) {
    const { format } = plan.constraints
    this.#openings = format ? openingsOf(format).map(pattern) : []
  }

  /** Call it once before each token. The result is the same object for as long as nothing changes. */
  next(written: number): Restraint {
    const { plan, parser } = this
    const thinking = parser.phase === "thinking"
    if (thinking && this.#gate) [this.#grammar, this.#gate] = [undefined, false]
    if (thinking && !this.#grammar && this.#thought++ === plan.thinkingLimit?.tokens) {
      this.forced.push(...this.vocabulary.encode(plan.thinkingLimit.closing, true))
    }
    if (!this.#grammar && this.forced.length === 0) {
      const gbnf = this.#begunCall() ?? (thinking ? undefined : this.#answer(written))
      if (gbnf) this.#grammar = this.start(gbnf)
    }
    // A grammar decides for itself where the answer may end. Thinking may not end one that must follow it.
    const endless = !this.#grammar && (written < plan.minTokens || (thinking && plan.constraints.binding))
    if (!this.#restraint || this.#restraint.grammar !== this.#grammar || this.#endless !== endless) {
      this.#endless = endless
      const banned = this.#grammar
        ? plan.meaningless
        : [...plan.banned, ...(endless ? this.vocabulary.endings : [])]
      this.#restraint = { grammar: this.#grammar, banned }
    }
    return this.#restraint
  }

  #answer(written: number): string | undefined {
    const { constraints } = this.plan
    if (!constraints.binding || this.parser.phase === "calls" || this.parser.called) return undefined
    this.#gate = written === 0
    return constraints.answer(this.#gate)
  }

  #begunCall(): string | undefined {
    const { held, phase, atLineStart, answered } = this.parser
    if (held === "" || phase === "calls") return undefined
    if (this.plan.constraints.format?.anchored && (answered || phase === "thinking")) return undefined
    const begun = this.#openings
      .map((opening) => matchAt(opening, held, 0, false))
      .filter((match): match is Unfinished => match !== undefined && "rest" in match)
    const placed = atLineStart && phase !== "thinking"
    const markerOnly = begun.every(({ pattern: { source } }) => /^<[^>]*>\$NAME/.test(source))
    // Where the name follows the marker at once, only the marker's place can tell a call from a mention.
    if (
      !begun.some((match) => commits(match, placed)) ||
      (markerOnly && !atLineStart && phase === "thinking")
    )
      return undefined
    return this.plan.constraints.restOfCalls(begun, /\s$/.test(held))
  }
}
