import type { Losses } from "../../internal/losses.js"
import { budgetOf, COMMON_EFFORTS, effortOf } from "../../internal/reasoning.js"
import { EFFORTS, type Reasoning } from "../../internal/request.js"
import type { JsonObject } from "../../util/json.js"
import type { Quirks } from "../quirks.js"

/** For a model that cannot stop thinking, when the client asked it to. */
function leastThinking({ thinking, efforts, min_budget }: Quirks): Reasoning {
  if (thinking === "budget") return { budget: min_budget ?? budgetOf({ effort: "minimal" }), hidden: true }
  return { effort: efforts ? effortOf({ budget: 0 }, efforts) : "low", hidden: true }
}

/**
 * The nearest way of thinking that the model takes. It is the same object if nothing has to change. With
 * `isClientsOwn` a client of the provider's protocol chose between an effort and a budget, so swapping them is a loss.
 */
export function fitReasoning(
  asked: Reasoning | undefined,
  quirks: Quirks,
  isClientsOwn: boolean,
  losses: Losses,
): Reasoning | undefined {
  if (!asked) return undefined
  const { thinks, thinking, efforts, min_budget = 0, max_budget = Infinity } = quirks
  if (thinks === "never") {
    if (asked.enabled !== false) losses.add("reasoning", "dropped", "unsupported-setting")
    return undefined
  }
  if (asked.enabled === false && thinks === "always") {
    losses.add("reasoning", "changed", "unsupported-setting")
    return leastThinking(quirks)
  }
  let { effort, budget } = asked
  const translated = !isClientsOwn && thinking === "budget"
  const on = asked.enabled !== false
  if (on && thinking === "effort") {
    effort ??= effortOf(asked, efforts ?? COMMON_EFFORTS)
    budget = undefined
  }
  if (on && thinking === "budget" && (asked.enabled || translated)) budget = budgetOf(asked)
  if (budget !== undefined) budget = Math.min(Math.max(budget, min_budget), max_budget)
  if (efforts) effort &&= effortOf({ effort }, efforts)
  else if (thinking === "budget") effort = undefined
  if (effort === asked.effort && budget === asked.budget) return asked
  const kept = translated && (asked.budget ?? budget) === budget
  if (!kept) losses.add("reasoning", "changed", "out-of-range")
  return { ...asked, effort, budget }
}

/** A client may give the effort straight to the template, which refuses the same levels. */
export function fitTemplateEffort(
  variables: JsonObject | undefined,
  { efforts }: Quirks,
  losses: Losses,
): JsonObject | undefined {
  const effort = variables && EFFORTS.find((known) => known === variables.reasoning_effort)
  if (!effort || !efforts || efforts.includes(effort)) return variables
  losses.add("reasoning", "changed", "out-of-range")
  return { ...variables, reasoning_effort: effortOf({ effort }, efforts) }
}

/** In Anthropic's protocol an effort alone does not turn thinking on, so `sameProtocol` decides what it means. */
export function willThink(
  reasoning: Reasoning | undefined,
  { thinks }: Quirks,
  sameProtocol: boolean,
): boolean {
  if (thinks === "always") return true
  const implied = reasoning?.budget !== undefined || (reasoning?.effort !== undefined && !sameProtocol)
  return reasoning?.enabled ?? (implied || thinks === "by_default")
}
