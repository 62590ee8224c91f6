import type { VNode } from "preact"
import { hasFailed, type Overview, type RequestRow } from "../../api.js"
import { Select } from "../components/select.js"
import { type PageRoute, querySetter } from "../route.js"

const STATUSES: Record<string, (row: RequestRow) => boolean> = {
  "Any trouble": (row) => hasFailed(row) || row.attempts > 0,
  Failed: hasFailed,
  "Retried or fell back": ({ attempts }) => attempts > 0,
  "With losses": ({ losses }) => losses > 0,
  Succeeded: ({ status }) => status !== undefined && status < 400,
  Stopped: ({ status }) => status === 499,
  Running: ({ status }) => status === undefined,
}

/** Each filter, with the values of it that a request matches. */
const FILTERS: { name: string; label: string; valuesOf(row: RequestRow): (string | undefined)[] }[] = [
  {
    name: "status",
    label: "Status",
    valuesOf: (row) => [
      ...Object.keys(STATUSES).filter((name) => STATUSES[name]?.(row)),
      row.status?.toString(),
    ],
  },
  { name: "model", label: "Model", valuesOf: ({ model, backend }) => [model, backend] },
  { name: "client", label: "Client", valuesOf: ({ client, protocol }) => [client, protocol] },
  { name: "key", label: "Key", valuesOf: ({ key }) => [key] },
]

export function filterRequests({ requests, matches }: Overview, query: PageRoute["query"]): RequestRow[] {
  const used = FILTERS.filter(({ name }) => query[name])
  return requests.filter(
    (row) =>
      (!matches || matches.includes(row.id)) &&
      used.every(({ name, valuesOf }) => valuesOf(row).includes(query[name])),
  )
}

export function Filters({ requests, route }: { requests: RequestRow[]; route: PageRoute }): VNode {
  const { query } = route
  return (
    <search class="filters">
      <input
        type="search"
        dir="auto"
        maxLength={500}
        aria-label="Search"
        placeholder="Search text or a request id"
        value={query.search ?? ""}
        onInput={({ currentTarget }) => querySetter(route, "search")(currentTarget.value)}
      />
      {FILTERS.map(({ name, label, valuesOf }) => {
        const seen = [...requests.flatMap(valuesOf), query[name]].map((value) => value ?? "").sort()
        const values = new Set(["", ...(name === "status" ? Object.keys(STATUSES) : []), ...seen])
        return (
          <Select
            key={name}
            label={label}
            value={query[name] ?? ""}
            options={[...values]}
            onChange={querySetter(route, name)}
          />
        )
      })}
    </search>
  )
}
