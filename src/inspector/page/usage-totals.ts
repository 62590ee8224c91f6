import { addRow, DAY_MS, dayOf, type UsageRow } from "../../storage/usage.js"

/** A row of `/usage`. */
export type DayRow = UsageRow & { day: string }

export const GROUPINGS = [
  { field: "model", title: "Model" },
  { field: "key", title: "Key" },
  { field: "day", title: "Day" },
] as const

export type Grouping = (typeof GROUPINGS)[number]["field"]

export type Total = UsageRow & { name: string }

/** The oldest first. */
export function lastDays(count: number): string[] {
  return Array.from({ length: count }, (_, ago) => dayOf(Date.now() - ago * DAY_MS)).reverse()
}

export function sumRows(name: string, rows: DayRow[]): Total {
  const total = { name, key: "", model: "", requests: 0, input_tokens: 0, cached_tokens: 0, output_tokens: 0 }
  for (const row of rows) addRow(total, row)
  return total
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
  return totals.sort((a, b) => (b.cost_usd ?? 0) - (a.cost_usd ?? 0) || b.input_tokens - a.input_tokens)
}
