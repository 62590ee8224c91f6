import type { RequestRow } from "../api.js"
import { h, svg } from "./dom.js"
import { percent, whole } from "./format.js"

const BARS = 30
const HEIGHT = 40

function chart(
  title: string,
  all: (number | undefined)[],
  write: (value?: number) => string,
  top?: number,
): HTMLElement {
  const values = all
    .filter((value) => value !== undefined)
    .slice(0, BARS)
    .reverse()
  const scale = top ?? Math.max(1, ...values)
  const slots = Array.from({ length: BARS }, (_, at) => {
    const value = values[at - (BARS - values.length)]
    const height = Math.max(1, ((value ?? 0) / scale) * HEIGHT)
    const place = { x: `${at * 10}`, y: `${HEIGHT - height}`, width: "7", height: `${height}` }
    return value === undefined
      ? svg("rect", { ...place, class: "empty" })
      : svg("rect", place, svg("title", {}, write(value)))
  })
  const label = `${title} of the last ${values.length} requests: ${values.map((value) => write(value)).join(", ")}`
  return h(
    "figure",
    { class: "card chart" },
    h("figcaption", {}, h("span", { class: "muted" }, title), h("strong", {}, write(values.at(-1)))),
    svg(
      "svg",
      {
        viewBox: `0 0 ${BARS * 10 - 3} ${HEIGHT}`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": label,
      },
      ...slots,
    ),
  )
}

export function charts(rows: RequestRow[]): HTMLElement[] {
  return [
    chart(
      "Tokens a second",
      rows.map((row) => row.tokensPerSecond),
      whole,
    ),
    chart(
      "Share cached",
      rows.map((row) => row.cachedShare),
      percent,
      1,
    ),
  ]
}
