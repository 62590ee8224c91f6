import type { Budget } from "../budget.js"
import { checkAmbiguity } from "./ambiguity.js"
import { factorGrammar } from "./factor.js"
import { parseGbnf } from "./parse.js"
import { Items, writeRules } from "./rules.js"

/** Rules that can be appended to another grammar. All their names start with that of the first, `name`. */
export interface Fragment {
  name: string
  rules: string
}

let fragmentCount = 0

/** Rewrites a grammar so that llama.cpp follows it cheaply. It throws `TooCostly` where that cannot be done. */
export function compileFragment(gbnf: string, budget: Budget, { factor = true } = {}): Fragment {
  const items = new Items(budget)
  const root = parseGbnf(gbnf, items)
  if (factor) factorGrammar(root, items)
  checkAmbiguity(root, budget)
  const name = `f${fragmentCount++}`
  return { name, rules: writeRules(root, name) }
}

/** The grammar that llama.cpp gets: our own markup, left-factored, and the fragments that it refers to. */
export function link(gbnf: string, fragments: ReadonlySet<Fragment>, budget: Budget): string {
  const items = new Items(budget)
  const root = parseGbnf(gbnf, items, new Set([...fragments].map(({ name }) => name)))
  factorGrammar(root, items)
  return [writeRules(root, "root"), ...[...fragments].map(({ rules }) => rules)].join("")
}
