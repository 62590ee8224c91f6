import type { LossAction } from "../../../adapters/internal/losses.js"
import type { CacheReport, RequestDetail } from "../api.js"
import { type Child, code, copyButton, h } from "./dom.js"
import { duration, indented, percent, whole } from "./format.js"
import { facts } from "./models.js"
import { replyParts } from "./reply.js"
import { statusPill } from "./request-list.js"

const TONES: Record<LossAction, string> = { dropped: "bad", changed: "warn", ignored: "" }

function section(title: string, ...children: Child[]): HTMLElement {
  return h("section", { "aria-label": title }, h("h3", {}, title), ...children)
}

function cache({ verdict, change }: CacheReport): HTMLElement {
  if (!change) return section("Cache", h("p", {}, verdict))
  const side = (label: string, tag: "del" | "ins", text: string): HTMLElement =>
    h(
      "div",
      {},
      h("h4", {}, label),
      h("p", {}, h("span", { class: "muted" }, change.before), h(tag, {}, text || "(ends here)")),
    )
  return section(
    "Why the cache missed",
    h(
      "p",
      {},
      verdict,
      change.path && " The change is in ",
      change.path && h("code", {}, change.path),
      change.path && ".",
    ),
    h("div", { class: "pair change" }, side("Before", "del", change.was), side("Now", "ins", change.now)),
  )
}

function pane(title: string, note: string | undefined, text: string): HTMLElement {
  const body = code(title, text)
  const head = h(
    "header",
    {},
    h("h3", {}, title),
    h("span", { class: "muted" }, note),
    copyButton(title, body),
  )
  return h("section", {}, head, body)
}

export function requestDetail(detail: RequestDetail): Child[] {
  const { row, received, sent, reply, losses, attempts, error } = detail
  return [
    h(
      "header",
      {},
      h("h2", {}, `${row.protocol} → ${row.backend ?? "no backend"}`),
      statusPill(row),
      h("code", { class: "muted" }, row.id),
    ),
    facts([
      ["Key", row.key],
      ["First token", duration(row.firstTokenMs)],
      ["In all", duration(row.ms)],
      ["Tokens in", whole(row.inputTokens)],
      ["Cached", percent(row.cachedShare)],
      ["Tokens out", whole(row.outputTokens)],
    ]),
    error && h("p", { class: "problem" }, error),
    attempts.length > 0 &&
      section(
        "Failed tries",
        h(
          "ol",
          {},
          ...attempts.map((tried) =>
            h("li", {}, h("code", {}, tried.backend), ` ${tried.error} `, h("em", {}, `(${tried.next})`)),
          ),
        ),
      ),
    detail.cache && cache(detail.cache),
    reply.length > 0 && section("Answer", ...replyParts(reply)),
    losses.length > 0 &&
      section(
        "Losses",
        h(
          "ul",
          { class: "losses" },
          ...losses.map((loss) =>
            h(
              "li",
              {},
              h("span", { class: `pill ${TONES[loss.action]}` }, loss.action),
              h("code", {}, loss.path),
              h("span", { class: "muted" }, loss.code),
            ),
          ),
        ),
      ),
    received &&
      h(
        "div",
        { class: "pair" },
        pane("The client sent", row.path, indented(received)),
        sent &&
          (sent.kind === "prompt"
            ? pane("The backend got", "the rendered prompt", sent.text)
            : pane("The backend got", sent.path, indented(sent.text))),
      ),
  ]
}
