import type { Quirks } from "../transform/quirks.js"
import { EFFORTS, type Effort, type Reasoning } from "./request.js"

/** The thinking budget that equals each effort, for targets that take only a budget or only an effort. */
const BUDGETS: Record<Effort, number> = {
  minimal: 1024,
  low: 2048,
  medium: 8192,
  high: 16_384,
  xhigh: 24_576,
  max: 32_768,
}

export function budgetOf({ budget, effort }: Reasoning): number | undefined {
  return budget ?? (effort && BUDGETS[effort])
}

/** The lowest of the `known` efforts that covers the request, or else the highest. */
export function effortOf<Known extends Effort>(
  { budget, effort }: Reasoning,
  known: readonly Known[],
): Known | undefined {
  const wanted = effort ? BUDGETS[effort] : budget
  if (wanted === undefined) return undefined
  const ascending = known.toSorted((a, b) => BUDGETS[a] - BUDGETS[b])
  return ascending.find((candidate) => BUDGETS[candidate] >= wanted) ?? ascending.at(-1)
}

/** The efforts that nearly every reasoning model takes. */
export const COMMON_EFFORTS: readonly ("low" | "medium" | "high")[] = ["low", "medium", "high"]

/**
 * The effort to send in a protocol where nothing else turns thinking on. A model that does not think unless it is
 * asked needs one even if the client named none.
 */
export function effortToSend(reasoning: Reasoning, { efforts, thinks }: Quirks): Effort | undefined {
  const known = efforts ?? COMMON_EFFORTS
  return (
    effortOf(reasoning, known) ??
    (thinks === "on_request" ? effortOf({ effort: "medium" }, known) : undefined)
  )
}

/** Reads an effort by OpenAI's names. An unknown name turns thinking on and sets no effort. */
export function reasoningFromEffort(name: string | undefined): Reasoning | undefined {
  if (name === undefined) return undefined
  if (name === "none") return { enabled: false }
  return { enabled: true, effort: EFFORTS.find((effort) => effort === name) }
}

/** Merges the thinking settings of several wire fields. For each setting, the first value given wins. */
export function mergeReasoning(...views: (Reasoning | undefined)[]): Reasoning | undefined {
  const merged: Reasoning = { enabled: undefined, effort: undefined, budget: undefined }
  for (const view of views) {
    merged.enabled ??= view?.enabled
    merged.effort ??= view?.effort
    merged.budget ??= view?.budget
  }
  return (merged.enabled ?? merged.effort ?? merged.budget) === undefined ? undefined : merged
}
