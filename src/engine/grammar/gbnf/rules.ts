import type { Budget } from "../budget.js"
import type { CharSet } from "../char-sets.js"

/** One character of a set. A token, or a rule that is defined elsewhere, is treated as one too. */
export interface Terminal {
  kind: "terminal"
  id: number
  /** Its GBNF. */
  source: string
  chars: CharSet
}

export interface Rule {
  kind: "rule"
  id: number
  alternatives: Alternative[]
}

export type Item = Terminal | Rule
export type Alternative = readonly Item[]

/** What a rule costs beyond its symbols, in a budget's steps. */
const RULE_STEPS = 20

export function alternativeKey(sequence: Alternative): string {
  return sequence.map(({ id }) => id).join()
}

/** Makes the items of one grammar. Equal items are the same object, so they can be compared by identity. */
export class Items {
  #count = 0
  readonly #terminals = new Map<string, Terminal>()
  readonly #rules = new Map<string, Rule>()

  constructor(readonly budget: Budget) {}

  terminal(source: string, chars: CharSet): Terminal {
    const terminal = this.#terminals.get(source) ?? { kind: "terminal", id: this.#count++, source, chars }
    this.#terminals.set(source, terminal)
    return terminal
  }

  rule(alternatives: Alternative[]): Rule {
    this.budget.spend(alternatives.reduce((sum, { length }) => sum + length, RULE_STEPS))
    const key = alternatives.map(alternativeKey).join("|")
    const rule = this.#rules.get(key) ?? { kind: "rule", id: this.#count++, alternatives }
    this.#rules.set(key, rule)
    return rule
  }

  /** The rule for any number of these in a row. */
  loop(body: Alternative): Rule {
    this.budget.spend(body.length + RULE_STEPS)
    const key = `${alternativeKey(body)}*`
    const rule = this.#rules.get(key) ?? this.declare()
    rule.alternatives = [[...body, rule], []]
    this.#rules.set(key, rule)
    return rule
  }

  /** A rule whose alternatives are set later, so that they can refer to it. */
  declare(): Rule {
    return { kind: "rule", id: this.#count++, alternatives: [] }
  }
}

/** The rules that `root` uses, nearest first. The caller may change a rule before its own uses are followed. */
export function* rulesFrom(root: Rule): Generator<Rule> {
  const found = new Set([root])
  for (const rule of found) {
    yield rule
    for (const sequence of rule.alternatives)
      for (const item of sequence) if (item.kind === "rule") found.add(item)
  }
}

/** Joins items with spaces, except that `"a" "b"` is written `"ab"`. */
function joinLiterals(items: readonly string[]): string {
  const pieces = items.map((item, at) => {
    if (!item.startsWith('"')) return `${item} `
    const start = items[at - 1]?.startsWith('"') ? 1 : 0
    return items[at + 1]?.startsWith('"') ? item.slice(start, -1) : `${item.slice(start)} `
  })
  return pieces.join("").trimEnd()
}

/** The GBNF of `root`, under this name, and of the rules that it uses, under names that start with it. */
export function writeRules(root: Rule, name: string): string {
  const nameOf = (item: Item): string =>
    item.kind === "terminal" ? item.source : item === root ? name : `${name}-${item.id}`
  // llama.cpp mistakes a repetition of a rule that has an empty alternative for left recursion, and refuses it.
  // It does not look for the empty text through another rule.
  const empty = `${name}-empty`
  const lines = [...rulesFrom(root)].map((rule) => {
    const alternatives = rule.alternatives.map((sequence) => joinLiterals(sequence.map(nameOf)) || empty)
    return `${nameOf(rule)} ::= ${alternatives.join(" | ")}\n`
  })
  return `${lines.join("")}${empty} ::= ""\n`
}
