import { messageOf } from "../../../adapters/internal/errors.js"
import type { Overview, RequestDetail, RequestRow } from "../api.js"
import { charts } from "./charts.js"
import { h, redraw } from "./dom.js"
import { modelCards } from "./models.js"
import { requestDetail } from "./request-detail.js"
import { RequestList } from "./request-list.js"
import { fetchJson } from "./server.js"

export class RequestsView {
  readonly #models = h("section", { class: "models", "aria-label": "Models" })
  readonly #charts = h("div", { class: "pair" })
  readonly #list = new RequestList(() => this.#showDetail())
  readonly #detail = h("article", { class: "card detail", "aria-label": "The chosen request" })
  readonly element = h(
    "div",
    {},
    this.#models,
    h(
      "div",
      { class: "columns" },
      h("div", { class: "side" }, this.#charts, this.#list.element),
      this.#detail,
    ),
  )
  #rows: RequestRow[] = []
  /** The displayed request, set once it has ended and needs no more polling. */
  #settled?: string

  update(overview: Overview): void {
    const { requests, ...models } = overview
    this.#rows = requests
    redraw(this.#models, models, () => modelCards(overview))
    redraw(this.#charts, requests, () => charts(requests))
    this.#list.update(requests)
    void this.#showDetail()
  }

  /** Shows the selected request, or the newest if none is selected. */
  get #wanted(): string | undefined {
    return this.#list.selected ?? this.#rows[0]?.id
  }

  async #showDetail(): Promise<void> {
    const id = this.#wanted
    if (id && id === this.#settled) return
    const detail = id
      ? await fetchJson<RequestDetail>(`requests/${id}`).catch(messageOf)
      : "A request's details will show here."
    if (id !== this.#wanted) return
    const failed = typeof detail === "string"
    this.#settled = !failed && detail.row.status ? id : undefined
    redraw(this.#detail, detail, () =>
      failed ? [h("p", { class: "empty" }, detail)] : requestDetail(detail),
    )
  }
}
