import { roundDollars } from "../price.js"
import type { UsageRow } from "./usage.js"

/** The two things that a key can run out of. Tokens are counted by the day, and dollars by the month. */
export interface Amount {
  tokens: number
  dollars: number
}

/** What a request in progress is likely to use. */
export interface Reservation extends Amount {
  requestId: string
  /** The key's name. */
  key: string
}

/** Why a request may not start. */
export interface Refusal {
  unit: keyof Amount
  /** With `reservations`, there may be room again once the requests in progress have ended. */
  by: "usage" | "reservations"
}

/** A host that has not settled a reservation after this long has ended without doing so. */
export const ABANDONED_MS = 3_600_000

const UNITS = ["dollars", "tokens"] as const

/** `earlier` holds the rows of this month's other days. */
export function spentOf(key: string, today: readonly UsageRow[], earlier: readonly UsageRow[]): Amount {
  let [tokens, dollars] = [0, 0]
  for (const row of today) if (row.key === key) tokens += row.input_tokens + row.output_tokens
  for (const rows of [today, earlier])
    for (const row of rows) if (row.key === key) dollars += row.cost_usd ?? 0
  return { tokens, dollars: roundDollars(dollars) }
}

/** What the key's other requests hold. */
export function heldBeside({ requestId, key }: Reservation, all: Iterable<Reservation>): Amount {
  const held = { tokens: 0, dollars: 0 }
  for (const other of all) {
    if (other.key !== key || other.requestId === requestId) continue
    held.tokens += other.tokens
    held.dollars += other.dollars
  }
  return held
}

/** The request that crosses a limit may still start, since its true size is not known yet. */
export function refusalOf(spent: Amount, held: Amount, limits: Partial<Amount>): Refusal | undefined {
  const limitOf = (unit: keyof Amount): number => limits[unit] ?? Number.POSITIVE_INFINITY
  const used = UNITS.find((unit) => spent[unit] >= limitOf(unit))
  if (used) return { unit: used, by: "usage" }
  const taken = UNITS.find((unit) => spent[unit] + held[unit] >= limitOf(unit))
  return taken && { unit: taken, by: "reservations" }
}
