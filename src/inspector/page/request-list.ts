import type { RequestRow } from "../api.js"
import { type Child, h, redraw } from "./dom.js"
import { clock, duration, percent, whole } from "./format.js"

const COLUMNS: [title: string, numeric: boolean, cell: (row: RequestRow) => Child][] = [
  ["Time", false, (row) => clock(row.time)],
  ["Client", false, (row) => row.protocol],
  ["Backend", false, (row) => row.backend ?? row.path],
  ["Status", false, (row) => h("span", { class: "status" }, statusPill(row), ...marks(row))],
  ["First token", true, (row) => duration(row.firstTokenMs)],
  ["Tokens/s", true, (row) => whole(row.tokensPerSecond)],
  ["Cached", true, (row) => percent(row.cachedShare)],
]

const MOVES: Record<string, (row: Element) => Element | null | undefined> = {
  ArrowDown: (row) => row.nextElementSibling,
  ArrowUp: (row) => row.previousElementSibling,
  Home: (row) => row.parentElement?.firstElementChild,
  End: (row) => row.parentElement?.lastElementChild,
  Enter: (row) => row,
  " ": (row) => row,
}

export function statusPill({ status }: RequestRow): HTMLElement {
  if (status === undefined) return h("span", { class: "pill warn" }, "running")
  if (status === 499) return h("span", { class: "pill" }, "left")
  return h("span", { class: `pill ${status < 400 ? "good" : "bad"}` }, String(status))
}

function marks({ attempts, losses }: RequestRow): Child[] {
  const mark = (count: number, sign: string, title: string): Child =>
    count > 0 && h("span", { class: "mark", title, "aria-label": `${count} ${title}` }, `${sign}${count}`)
  return [mark(attempts, "↻", "failed tries"), mark(losses, "−", "losses")]
}

/** Rows are kept from one poll to the next, so that the one in focus stays in focus. */
export class RequestList {
  selected?: string
  readonly #rows = new Map<string, HTMLElement>()
  readonly #body = h("tbody")
  readonly #empty = h("p", { class: "empty" }, "No request yet. Connect a client, or try the playground.")
  readonly element = h(
    "div",
    { class: "card list" },
    h(
      "table",
      { role: "grid", "aria-label": "Requests" },
      h(
        "thead",
        {},
        h("tr", {}, ...COLUMNS.map(([title, numeric]) => h("th", { class: numeric && "number" }, title))),
      ),
      this.#body,
    ),
    this.#empty,
  )

  constructor(private readonly onSelect: () => void) {}

  update(requests: RequestRow[]): void {
    const kept = new Set(requests.map(({ id }) => id))
    for (const [id, row] of this.#rows) {
      if (kept.has(id)) continue
      row.remove()
      this.#rows.delete(id)
    }
    for (const request of requests.toReversed()) {
      const row = this.#rows.get(request.id) ?? this.#add(request.id)
      redraw(row, request, () =>
        COLUMNS.map(([, numeric, cell]) => h("td", { class: numeric && "number" }, cell(request))),
      )
    }
    this.#empty.hidden = requests.length > 0
    this.#mark()
  }

  #add(id: string): HTMLElement {
    const row = h("tr", {
      onclick: () => {
        this.selected = id
        this.#mark()
        row.focus()
        this.onSelect()
      },
      onkeydown(event: KeyboardEvent) {
        const next = MOVES[event.key]?.(row)
        if (!(next instanceof HTMLElement)) return
        event.preventDefault()
        next.click()
      },
    })
    this.#rows.set(id, row)
    this.#body.prepend(row)
    return row
  }

  /** The list is one stop for Tab, and the arrows move within it. */
  #mark(): void {
    const stop = this.#rows.get(this.selected ?? "") ?? this.#body.firstElementChild
    for (const [id, row] of this.#rows) {
      row.ariaSelected = String(id === this.selected)
      row.tabIndex = row === stop ? 0 : -1
    }
  }
}
