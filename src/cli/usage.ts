import * as z from "zod"
import { isObject } from "../../adapters/util/json.js"
import { reportUsage } from "../http/usage-route.js"
import { formatDollars } from "../price.js"
import { say } from "../server/terminal.js"
import { type DayRow, sumBy, type UsageRow, unpricedRequestsOf } from "../storage/usage.js"
import type { ServerFlags } from "./server/find-server.js"
import { askServerOrStore } from "./server/server-or-store.js"
import { printTable } from "./table.js"

const HEADING = ["DAY", "MODEL", "REQUESTS", "INPUT", "CACHED", "OUTPUT", "COST", "CACHE SAVED"]

const reportSchema = z.object({ usage: z.array(z.custom<DayRow>(isObject)) })

function figuresOf(row: UsageRow): string[] {
  const { requests, input_tokens, cached_tokens, output_tokens, cost_usd, saved_usd } = row
  const counts = [requests, input_tokens, cached_tokens, output_tokens].map((count) =>
    count.toLocaleString("en"),
  )
  if (cost_usd === undefined) return [...counts, "unknown", "unknown"]
  const cost = formatDollars(cost_usd) + (row.unpriced_requests ? " + unknown" : "")
  return [...counts, cost, formatDollars(saved_usd ?? 0)]
}

export async function usage(flags: ServerFlags & { days: string; json?: boolean }): Promise<void> {
  const report = await askServerOrStore(flags, {
    toServer: (server) => server.json(`/usage?days=${encodeURIComponent(flags.days)}`, reportSchema),
    toStore: (store) => reportUsage(store, flags.days),
  })
  if (flags.json) return console.log(JSON.stringify(report, null, 2))
  const [total] = sumBy(report.usage, () => "")
  if (!total) return say("No requests were recorded in that time.")
  const rows = sumBy(report.usage, ({ day, model }) => day + model).sort(
    (a, b) => a.day.localeCompare(b.day) || a.model.localeCompare(b.model),
  )
  printTable([
    HEADING,
    ...rows.map((row) => [row.day, row.model, ...figuresOf(row)]),
    ["total", "", ...figuresOf(total)],
  ])
  const unpriced = new Set(rows.filter((row) => unpricedRequestsOf(row) > 0).map(({ model }) => model))
  if (unpriced.size > 0)
    say(
      `No price was known for: ${[...unpriced].join(", ")}. To give a model one, set price in its [models] table.`,
    )
}
