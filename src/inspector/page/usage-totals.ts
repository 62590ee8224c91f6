/** A row of `/usage`. */
export interface DayRow {
  day: string
  key: string
  model: string
  requests: number
  input_tokens: number
  cached_tokens: number
  output_tokens: number
  cost_usd?: number
  saved_usd?: number
  unpriced_requests?: number
}

export const GROUPINGS = [
  { field: "model", title: "Model" },
  { field: "key", title: "Key" },
  { field: "day", title: "Day" },
] as const

export type Grouping = (typeof GROUPINGS)[number]["field"]

export interface Total {
  name: string
  requests: number
  input: number
  cached: number
  output: number
  /** Absent if no request had a price, which is not the same as free. */
  cost?: number
  saved?: number
  /** How many requests the cost leaves out. */
  unpriced: number
}

const DAY_MS = 86_400_000

/** The oldest first. */
export function lastDays(count: number): string[] {
  const dayAt = (time: number): string => new Date(time).toISOString().slice(0, 10)
  return Array.from({ length: count }, (_, ago) => dayAt(Date.now() - ago * DAY_MS)).reverse()
}

export function sumRows(name: string, rows: DayRow[]): Total {
  const sum = (value: (row: DayRow) => number | undefined): number =>
    rows.reduce((total, row) => total + (value(row) ?? 0), 0)
  const isPriced = rows.some((row) => row.cost_usd !== undefined)
  return {
    name,
    requests: sum((row) => row.requests),
    input: sum((row) => row.input_tokens),
    cached: sum((row) => row.cached_tokens),
    output: sum((row) => row.output_tokens),
    cost: isPriced ? sum((row) => row.cost_usd) : undefined,
    saved: sum((row) => row.saved_usd) || undefined,
    unpriced: sum((row) => (row.cost_usd === undefined ? row.requests : row.unpriced_requests)),
  }
}

/** Days come with the newest first, and the others with the dearest first. */
export function totalsBy(field: Grouping, rows: DayRow[]): Total[] {
  const names = [...new Set(rows.map((row) => row[field]))]
  const totals = names.map((name) =>
    sumRows(
      name,
      rows.filter((row) => row[field] === name),
    ),
  )
  if (field === "day") return totals.sort((a, b) => b.name.localeCompare(a.name))
  return totals.sort((a, b) => (b.cost ?? 0) - (a.cost ?? 0) || b.input - a.input)
}
