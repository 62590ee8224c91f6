import { EFFORTS, type Effort, type Reasoning } from "./request.js"

/** Thinking tokens for each effort, for targets that take only one of the two. */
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

/** The nearest of the efforts that a target knows, which are listed from least to most. */
export function effortOf<Known extends Effort>(
  { budget, effort }: Reasoning,
  known: readonly Known[],
): Known | undefined {
  const wanted = effort ? BUDGETS[effort] : budget
  if (wanted === undefined) return undefined
  return known.find((candidate) => BUDGETS[candidate] >= wanted) ?? known.at(-1)
}

/** The efforts that nearly every reasoning model takes. */
export const COMMON_EFFORTS: readonly ("low" | "medium" | "high")[] = ["low", "medium", "high"]

/** Reads an effort as OpenAI and its imitators name them. A name we do not know only turns thinking on. */
export function reasoningFromEffort(name: string | undefined): Reasoning | undefined {
  if (name === undefined) return undefined
  if (name === "none") return { enabled: false }
  return { enabled: true, effort: EFFORTS.find((effort) => effort === name) }
}

/** Joins what several fields say about thinking. The first to speak on each point wins. */
export function mergeReasoning(...views: (Reasoning | undefined)[]): Reasoning | undefined {
  const first = <Key extends keyof Reasoning>(key: Key): Reasoning[Key] =>
    views.find((view) => view?.[key] !== undefined)?.[key]
  const merged = { enabled: first("enabled"), effort: first("effort"), budget: first("budget") }
  return Object.values(merged).some((value) => value !== undefined) ? merged : undefined
}
