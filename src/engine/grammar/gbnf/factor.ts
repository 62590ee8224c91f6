import { TooCostly } from "../budget.js"
import { type Alternative, alternativeKey, type Item, type Items, type Rule, rulesFrom } from "./rules.js"

// llama.cpp follows every alternative that fits the text so far, each with a stack of its own. 5,000 values that
// start with a quote are 5,000 stacks, and four objects that start with the same recursive member are 4, 16, 64
// and so on. Left factoring writes a shared start once: `a b | a c` becomes `a (b | c)`. A list becomes a trie.

/** How an item or a sequence can start. */
interface Start {
  terminals: Set<Item>
  nullable: boolean
  /** The length of the longest chain of rules that leads to one of those terminals. */
  height: number
}

/** A chain of rules takes JavaScript's stack. An object has a link for each optional member. */
const MAX_HEIGHT = 600

function groupByFirstItem(alternatives: readonly Alternative[]): Alternative[][] {
  const groups = new Map<Item | undefined, Alternative[]>()
  for (const sequence of alternatives) {
    if (!groups.get(sequence[0])?.push(sequence)) groups.set(sequence[0], [sequence])
  }
  return [...groups.values()]
}

class Factoring {
  readonly #starts = new Map<Item, Start>()
  readonly #done = new Set<Rule>()

  constructor(private readonly items: Items) {}

  /** Rewrites a rule in place, once. The rules that it makes for the remainders are left for later. */
  factor(rule: Rule, depth = 0): void {
    if (this.#done.has(rule) || rule.alternatives.length < 2) return
    if (depth > MAX_HEIGHT) throw new TooCostly("its rules are chained too deeply")
    this.#done.add(rule)
    let groups = groupByFirstItem(rule.alternatives)
    for (let heads = this.#toUnfold(groups); heads.size > 0; heads = this.#toUnfold(groups)) {
      for (const head of heads) this.factor(head, depth + 1)
      groups = groupByFirstItem(groups.flat().flatMap((sequence) => this.#unfolded(sequence, heads)))
    }
    rule.alternatives = groups.map((group) => this.#joined(group))
  }

  /**
   * The rules at the start of alternatives that can begin as another one does. Only the tallest are returned,
   * because they may start with the lower ones, which can then be shared whole.
   */
  #toUnfold(groups: readonly Alternative[][]): Set<Rule> {
    if (!groups.some(([first]) => first?.[0]?.kind === "rule")) return new Set()
    const owners = new Map<Item, Item | undefined>()
    const clashing = new Set<Item | undefined>()
    for (const sequence of groups.flat()) {
      const [head] = sequence
      for (const terminal of this.#startOfAll([sequence], 0).terminals) {
        const owner = owners.get(terminal) ?? head
        owners.set(terminal, owner)
        if (owner !== head) clashing.add(owner).add(head)
      }
    }
    const rules = [...clashing].filter((item) => item?.kind === "rule")
    const heightOf = (rule: Rule): number => this.#startOf(rule, 0).height
    const tallest = rules.reduce((most, rule) => Math.max(most, heightOf(rule)), 0)
    return new Set(rules.filter((rule) => heightOf(rule) === tallest))
  }

  #unfolded(sequence: Alternative, heads: ReadonlySet<Rule>): Alternative[] {
    const [head] = sequence
    if (head?.kind !== "rule" || !heads.has(head)) return [sequence]
    return head.alternatives.map((alternative) => {
      this.items.budget.spend(alternative.length + sequence.length)
      return [...alternative, ...sequence.slice(1)]
    })
  }

  /** One sequence for several that start alike: their common prefix, and a rule for the remainders. */
  #joined(group: readonly Alternative[]): Alternative {
    const distinct =
      group.length > 1 ? [...new Map(group.map((one) => [alternativeKey(one), one])).values()] : group
    const [first = [], ...others] = distinct
    if (others.length === 0) return first
    let length = 1
    while (length < first.length && others.every((other) => other[length] === first[length])) length++
    return [...first.slice(0, length), this.items.rule(distinct.map((sequence) => sequence.slice(length)))]
  }

  #startOf(item: Item, depth: number): Start {
    const known = this.#starts.get(item)
    if (known) return known
    if (depth > MAX_HEIGHT) throw new TooCostly("its rules are chained too deeply")
    // It is stored first, so that a rule that starts with itself ends the search.
    const start = { terminals: new Set([item]), nullable: false, height: 0 }
    this.#starts.set(item, start)
    return item.kind === "rule" ? Object.assign(start, this.#startOfAll(item.alternatives, depth + 1)) : start
  }

  #startOfAll(alternatives: readonly Alternative[], depth: number): Start {
    const all: Start = { terminals: new Set(), nullable: false, height: 1 }
    for (const sequence of alternatives) {
      let nullable = true
      for (let at = 0; nullable && at < sequence.length; at++) {
        const start = this.#startOf(sequence[at] as Item, depth)
        this.items.budget.spend(start.terminals.size + 1)
        for (const terminal of start.terminals) all.terminals.add(terminal)
        all.height = Math.max(all.height, start.height + 1)
        nullable = start.nullable
      }
      all.nullable ||= nullable
    }
    return all
  }
}

/**
 * Left-factors a grammar in place. It accepts the same texts afterwards. Two different recursive rules that start
 * alike can be unfolded for ever, which ends in `TooCostly`.
 */
export function factorGrammar(root: Rule, items: Items): void {
  const factoring = new Factoring(items)
  for (const rule of rulesFrom(root)) factoring.factor(rule)
}
