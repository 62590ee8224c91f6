import type { VNode } from "preact"
import { BarChart } from "./components/bar-chart.js"
import { Pending } from "./components/pending.js"
import { Select } from "./components/select.js"
import { type Column, Table } from "./components/table.js"
import { dollars, percent, plural, whole } from "./format.js"
import { type PageRoute, replaceRoute } from "./route.js"
import {
  type DayRow,
  GROUPINGS,
  type Grouping,
  lastDays,
  sumRows,
  type Total,
  totalsBy,
} from "./usage-totals.js"
import { always, useResource } from "./use-resource.js"

const PERIODS = ["7", "30", "90"]
const POLL_MS = 10_000

function Cost({ cost, unpriced }: Total): VNode {
  if (cost === undefined) return <span class="muted">no price</span>
  return (
    <>
      {dollars(cost)}
      {unpriced > 0 && <span class="note"> + {plural(unpriced, "request")} with no price</span>}
    </>
  )
}

const COLUMNS: Column<Total>[] = [
  { title: "Requests", numeric: true, cell: ({ requests }) => whole(requests) },
  { title: "Tokens in", numeric: true, cell: ({ input }) => whole(input) },
  {
    title: "Cached",
    numeric: true,
    cell: ({ cached, input }) => percent(input ? cached / input : undefined),
  },
  { title: "Tokens out", numeric: true, cell: ({ output }) => whole(output) },
  { title: "Cost", numeric: true, cell: (total) => <Cost {...total} /> },
  { title: "Saved by caching", numeric: true, cell: ({ saved }) => dollars(saved) },
]

const CHARTS = [
  { title: "Cost", value: (total: Total) => total.cost, write: dollars },
  { title: "Tokens", value: (total: Total) => total.input + total.output, write: whole },
  { title: "Requests", value: (total: Total) => total.requests, write: whole },
]

function Charts({ rows, days }: { rows: DayRow[]; days: string[] }): VNode {
  const byDay = new Map(totalsBy("day", rows).map((total) => [total.name, total]))
  const totals = days.map((day) => ({ day, total: byDay.get(day) }))
  return (
    <div class="pair">
      {CHARTS.map(({ title, value, write }) => (
        <BarChart
          key={title}
          title={title}
          headline={write(value(sumRows("", rows)))}
          bars={totals.map(({ day, total }) => ({ label: day, value: total && value(total) }))}
          write={write}
          ends={[days[0] ?? "", days.at(-1) ?? ""]}
        />
      ))}
    </div>
  )
}

export function UsageView({ route }: { route: PageRoute }): VNode {
  const { query } = route
  const days = PERIODS.find((period) => period === query.days) ?? "30"
  const { data, error } = useResource<{ usage: DayRow[] }>(`/usage?days=${days}`, {
    pollWhile: always,
    everyMs: POLL_MS,
  })
  if (!data) return <Pending error={error} />
  const set = (name: string) => (value: string) =>
    replaceRoute({ ...route, query: { ...query, [name]: value } })
  const rows = data.usage.filter(
    (row) => (!query.model || row.model === query.model) && (!query.key || row.key === query.key),
  )
  const optionsOf = (field: Grouping): [string, string][] => [
    ["", "All"],
    ...totalsBy(field, data.usage).map(({ name }): [string, string] => [name, name]),
  ]
  return (
    <div class="view stack usage">
      <div class="card controls">
        <Select
          label="Period"
          value={days}
          options={PERIODS.map((period) => [period, `${period} days`])}
          onChange={set("days")}
        />
        <Select
          label="Model"
          value={query.model ?? ""}
          options={optionsOf("model")}
          onChange={set("model")}
        />
        <Select label="Key" value={query.key ?? ""} options={optionsOf("key")} onChange={set("key")} />
        <p class="muted">Days are in UTC.</p>
      </div>
      <Charts rows={rows} days={lastDays(Number(days))} />
      {rows.length === 0 && <p class="empty">Nothing was used in this period.</p>}
      {rows.length > 0 &&
        GROUPINGS.map(({ field, title }) => (
          <section key={field} class="card stack">
            <h2>By {field}</h2>
            <Table
              label={`Usage by ${field}`}
              columns={[{ title, cell: ({ name }) => <bdi>{name}</bdi> }, ...COLUMNS]}
              rows={totalsBy(field, rows)}
            />
          </section>
        ))}
    </div>
  )
}
