import type { VNode } from "preact"
import type { KeyList } from "../../http/key-list.js"
import { Pending } from "./components/pending.js"
import { Pill } from "./components/pill.js"
import { type Column, Table } from "./components/table.js"
import { dollars, whole } from "./format.js"
import { linkTo } from "./route.js"
import { useResource } from "./use-resource.js"

const POLL_MS = 5000
/** A meter changes colour when this share of its limit is spent. */
const NEARLY_SPENT = 0.8

type KeyView = KeyList["keys"][number]

interface BudgetProps {
  label: string
  spent: number
  limit?: number
  write(value: number): string
}

function Budget({ label, spent, limit, write }: BudgetProps): VNode {
  if (limit === undefined) return <>{write(spent)}</>
  return (
    <div>
      {write(spent)} of {write(limit)} {spent >= limit && <Pill tone="bad">spent</Pill>}
      <meter
        aria-label={label}
        value={spent}
        max={limit}
        low={limit * NEARLY_SPENT}
        high={limit * 0.999}
        optimum={0}
      />
    </div>
  )
}

const COLUMNS: Column<KeyView>[] = [
  {
    title: "Key",
    cell: ({ name, admin, source, hint }) => (
      <div>
        <a href={linkTo({ view: "usage", query: { key: name } })}>
          <bdi>{name}</bdi>
        </a>{" "}
        {admin && <Pill>admin</Pill>}
        <p class="note">{source === "config" ? "in the configuration" : `ends in ${hint}`}</p>
      </div>
    ),
  },
  {
    title: "Status",
    cell: ({ status, expires_at }) => (
      <div>
        <Pill tone={status === "active" ? "good" : undefined}>{status}</Pill>
        {expires_at && status === "active" && <p class="note">until {expires_at.slice(0, 10)}</p>}
      </div>
    ),
  },
  { title: "Models", cell: ({ models }) => <bdi>{models ? models.join(", ") || "none" : "all"}</bdi> },
  {
    title: "Requests a minute",
    cell: ({ requests_per_minute: limit }) => (limit === undefined ? "no limit" : whole(limit)),
  },
  {
    title: "Tokens today",
    cell: ({ name, spent, tokens_per_day }) => (
      <Budget label={`Tokens of ${name}`} spent={spent.tokens_today} limit={tokens_per_day} write={whole} />
    ),
  },
  {
    title: "This month",
    cell: ({ name, spent, dollars_per_month }) => (
      <Budget
        label={`Budget of ${name}`}
        spent={spent.dollars_this_month}
        limit={dollars_per_month}
        write={dollars}
      />
    ),
  },
]

export function KeysView(): VNode {
  const { data, error } = useResource<KeyList>("/admin/keys", { everyMs: POLL_MS })
  if (!data) return <Pending error={error} />
  return (
    <div class="view stack">
      <section class="card stack">
        <h2>Keys and budgets</h2>
        {data.keys.length === 0 ? (
          <p>There are no keys, so every program on this machine may use the server.</p>
        ) : (
          <Table label="Keys" columns={COLUMNS} rows={data.keys} />
        )}
        <p class="muted">
          Budgets start again on {data.budgets_reset_at.slice(0, 10)}. No web page may change a key: use{" "}
          <code>dragoman keys add NAME --dollars-per-month 20</code> and{" "}
          <code>dragoman keys revoke NAME</code>.
        </p>
      </section>
    </div>
  )
}
