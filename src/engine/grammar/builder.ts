import type { Budget } from "./budget.js"
import { escapeChar, literal } from "./syntax.js"

/** A GBNF grammar, rule by rule. */
export class GrammarBuilder {
  readonly #bodies = new Map<string, string>()
  readonly #names = new Map<string, string>()

  constructor(readonly budget: Budget) {}

  /** Returns the name of the rule that has this body. */
  rule(body: string): string {
    return this.named(body, () => body)
  }

  /** The rule for this key, built once. Its name exists before its body, so it can refer to itself. */
  named(key: string, build: (self: string) => string): string {
    this.budget.spend(key.length)
    const known = this.#names.get(key)
    if (known) return known
    const name = `r${this.#names.size}`
    this.#names.set(key, name)
    this.#bodies.set(name, build(name).trim() || '""')
    return name
  }

  /** Optional white space. It is bounded, since a confused model would otherwise write spaces for ever. */
  get space(): string {
    return this.rule('(" " | "\\n"{1,2} [ \\t]{0,24})?')
  }

  /** Any text up to and including the first `marker`: one rule for each length of partial match. */
  through(marker: string): string {
    const chars = [...marker]
    const state = (matched: number): string =>
      matched === chars.length
        ? ""
        : this.named(`through ${matched} ${marker}`, () => {
            const steps = [...new Set(chars)]
              .map((char) => ({ char, next: overlap([...chars.slice(0, matched), char], chars) }))
              .filter(({ next }) => next > 0)
            const others = `[^${steps.map(({ char }) => escapeChar(char.codePointAt(0) ?? 0)).join("")}] ${state(0)}`
            return [others, ...steps.map(({ char, next }) => `${literal(char)} ${state(next)}`)].join(" | ")
          })
    return state(0)
  }

  toString(root: string): string {
    return [`root ::= ${root}`, ...[...this.#bodies].map(([name, body]) => `${name} ::= ${body}`), ""].join(
      "\n",
    )
  }
}

/** The length of the longest suffix of `seen` that is a prefix of `marker`. */
function overlap(seen: readonly string[], marker: readonly string[]): number {
  const from = seen.findIndex((_, at) => seen.slice(at).every((char, offset) => char === marker[offset]))
  return from < 0 ? 0 : seen.length - from
}
