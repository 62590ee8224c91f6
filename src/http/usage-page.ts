import { invalid } from "../../adapters/internal/errors.js"
import type { Store } from "../storage/store.js"
import { DAY_MS, dayOf } from "../storage/usage.js"
import type { Page } from "./options.js"

/** Each day is one read, and a Worker on the free plan may make only so many. */
const MOST_DAYS = 92

export function usagePage(store: Store): Page {
  return {
    path: "/usage",
    async reply({ query }) {
      const count = Number(query.get("days") ?? 30)
      if (!Number.isInteger(count) || count < 1 || count > MOST_DAYS)
        throw invalid("days", `must be from 1 to ${MOST_DAYS}`)
      const days = Array.from({ length: count }, (_, ago) => dayOf(Date.now() - ago * DAY_MS))
      const rows = await Promise.all(
        days.map(async (day) => (await store.usage(day)).map((row) => ({ day, ...row }))),
      )
      return Response.json({ usage: rows.flat() })
    },
  }
}
