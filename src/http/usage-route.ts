import { invalid } from "../../adapters/internal/errors.js"
import type { Store } from "../storage/store.js"
import { DAY_MS, type DayRow, dayOf } from "../storage/usage.js"
import type { AdminRoute } from "./options.js"

/** Each day is one read, and a Worker on the free plan may make only so many. */
const MOST_DAYS = 92

/** The latest day comes first. */
export async function reportUsage(store: Store, dayCount: string | undefined): Promise<{ usage: DayRow[] }> {
  const count = Number(dayCount ?? 30)
  if (!Number.isInteger(count) || count < 1 || count > MOST_DAYS)
    throw invalid("days", `must be from 1 to ${MOST_DAYS}`)
  const days = Array.from({ length: count }, (_, ago) => dayOf(Date.now() - ago * DAY_MS))
  const rows = await Promise.all(
    days.map(async (day) => (await store.usage(day)).map((row) => ({ day, ...row }))),
  )
  return { usage: rows.flat() }
}

export function usageRoute(store: Store): AdminRoute {
  return {
    path: "/usage",
    reply: async ({ query }) => Response.json(await reportUsage(store, query.get("days") ?? undefined)),
  }
}
