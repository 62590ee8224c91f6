import type { GrammarBuilder } from "./builder.js"
import { oneOf } from "./syntax.js"

export interface Member {
  rule: string
  required: boolean
}

/** Any order needs a rule for each subset of the members, which is too many for more members than this. */
const ANY_ORDER_LIMIT = 5

function inOrder(grammar: GrammarBuilder, members: readonly Member[], separator: string): string {
  // Built from the end: `next` is one of the members that can come here, with all that follows it.
  let [next, rest] = ["", ""]
  let mayEnd = true
  for (const { rule, required } of members.toReversed()) {
    next = grammar.rule(required || !next ? `${rule} ${rest}` : `${rule} ${rest} | ${next}`)
    mayEnd &&= !required
    rest = grammar.rule(`(${separator} ${next})${mayEnd ? "?" : ""}`)
  }
  return next && mayEnd ? `${next}?` : next
}

function inAnyOrder(
  grammar: GrammarBuilder,
  left: readonly Member[],
  separator: string,
  lead: string,
): string {
  if (left.length === 0) return ""
  return grammar.named(`members ${JSON.stringify([left, separator, lead])}`, () => {
    const next = left.map((member) => {
      const others = left.filter((other) => other !== member)
      return `${lead} ${member.rule} ${inAnyOrder(grammar, others, separator, separator)}`
    })
    return oneOf(next) + (left.some(({ required }) => required) ? "" : "?")
  })
}

/**
 * An object's members, each at most once. `anyOrder` is for a tool's arguments: a model that must keep to the
 * schema's order cannot go back for an optional one that it has skipped.
 */
export function membersRule(
  grammar: GrammarBuilder,
  members: readonly Member[],
  separator: string,
  anyOrder: boolean,
): string {
  if (anyOrder && members.length <= ANY_ORDER_LIMIT) return inAnyOrder(grammar, members, separator, "")
  return inOrder(grammar, members, separator)
}
