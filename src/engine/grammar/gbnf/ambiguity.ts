import { type Budget, TooCostly } from "../budget.js"
import { includesCode } from "../char-sets.js"
import { type Item, type Rule, rulesFrom, type Terminal } from "./rules.js"

// llama.cpp's work for a token grows with the number of stacks that it holds, and much faster with the number of
// them that accept the same character. This file walks a grammar as llama.cpp does, looking for a text that takes
// too many. The search is bounded, so it can miss a text that is well hidden. What it finds is real.

/** The most stacks that may be open after a character, and the most of them that may accept the next one. */
const MAX_STACKS = 250
const MAX_PARSES = 32
/** The most rules that may be entered between two characters: one inside another, and in all. */
const MAX_CHAIN = 250
const MAX_ENTERED = 2000
/** The work after which the search stops, with nothing found. */
const SEARCH_STEPS = 50_000
/** States whose stacks agree in this many frames from the top count as one. That keeps recursion finite. */
const FRAMES_COMPARED = 3

/** A place in an alternative. */
interface Position {
  id: number
  item: Item
  next?: Position
}

/** What remains to be matched, innermost first. Equal stacks are the same object. An empty one is `undefined`. */
interface Stack {
  id: number
  top: Position
  below?: Stack
}

function stacksKey(stacks: readonly (Stack | undefined)[]): string {
  const keys = stacks.map((stack) => {
    let key = ""
    for (let at = stack, count = 0; at && count < FRAMES_COMPARED; at = at.below, count++)
      key += `${at.top.id} `
    return key
  })
  return keys.sort().join()
}

class Search {
  #steps = 0
  #positions = 0
  readonly #starts = new Map<Rule, (Position | undefined)[]>()
  readonly #stacks = new Map<number, Stack>()
  readonly #seen = new Set<string>()
  /** The states to visit, by their number of parses. A state is what is left of the stacks that took a character. */
  readonly #queues = Array.from({ length: MAX_PARSES + 1 }, (): (Stack | undefined)[][] => [])

  /** It starts at every place where a grammar can branch, and then follows the most ambiguous state first. */
  run(root: Rule, budget: Budget): void {
    for (const seed of this.#link(root)) {
      const before = this.#steps
      this.#visit([this.#push(seed, undefined)])
      budget.spend(this.#steps - before)
    }
    for (const end = this.#steps + SEARCH_STEPS; this.#steps < end; ) {
      const state = this.#queues.findLast((queue) => queue.length > 0)?.pop()
      if (!state) return
      this.#visit(state)
    }
  }

  /** Turns each alternative into a list of positions, and returns those at which a rule is entered. */
  #link(root: Rule): Position[] {
    const seeds: Position[] = []
    for (const rule of rulesFrom(root)) {
      seeds.push({ id: this.#positions++, item: rule })
      const starts = rule.alternatives.map((sequence) =>
        sequence.reduceRight<Position | undefined>((next, item) => {
          const position = { id: this.#positions++, item, next }
          if (item.kind === "rule" && next) seeds.push(position)
          return position
        }, undefined),
      )
      this.#starts.set(rule, starts)
    }
    return seeds
  }

  #push(top: Position | undefined, below: Stack | undefined): Stack | undefined {
    if (!top) return below
    const key = (below?.id ?? 0) * this.#positions + top.id
    const stack = this.#stacks.get(key) ?? { id: this.#stacks.size + 1, top, below }
    this.#stacks.set(key, stack)
    return stack
  }

  #pop({ top, below }: Stack): Stack | undefined {
    return this.#push(top.next, below)
  }

  #visit(state: readonly (Stack | undefined)[]): void {
    const open = this.#enterRules(state)
    const charsOf = ({ top }: Stack) => (top.item as Terminal).chars
    // The most ranges overlap at the start of one of them.
    for (const code of new Set(open.flatMap((stack) => charsOf(stack).map(([first]) => first)))) {
      const next = open.filter((stack) => includesCode(charsOf(stack), code)).map((stack) => this.#pop(stack))
      if (next.length > MAX_PARSES)
        throw new TooCostly(`one text can be read in over ${MAX_PARSES} ways at once`)
      this.#steps += next.length
      const key = stacksKey(next)
      if (!this.#seen.has(key)) this.#queues[next.length]?.push(next)
      this.#seen.add(key)
    }
  }

  /** The stacks that have a terminal on top, after every rule on top has been replaced by its alternatives. */
  #enterRules(state: readonly (Stack | undefined)[]): Stack[] {
    const open: Stack[] = []
    const chain = new Set<Stack>()
    let entered = 0
    const enter = (stack: Stack | undefined): void => {
      // A repetition of what can be empty comes back to the same stack.
      if (!stack || chain.has(stack)) return
      if (stack.top.item.kind === "terminal") return void open.push(stack)
      if (chain.size >= MAX_CHAIN || ++entered > MAX_ENTERED)
        throw new TooCostly("a rule starts with itself, or with too many that can be empty")
      chain.add(stack)
      const rest = this.#pop(stack)
      for (const start of this.#starts.get(stack.top.item) ?? []) enter(this.#push(start, rest))
      chain.delete(stack)
    }
    for (const stack of state) enter(stack)
    if (open.length > MAX_STACKS) throw new TooCostly(`over ${MAX_STACKS} alternatives are open at once`)
    this.#steps += entered + open.length
    return [...new Set(open)]
  }
}

/** Throws `TooCostly` if it finds a text on which llama.cpp would be slow to follow this grammar. */
export function checkAmbiguity(root: Rule, budget: Budget): void {
  new Search().run(root, budget)
}
