import "./no-eval.js"
import type { Overview } from "../api.js"
import { ConnectView } from "./connect-view.js"
import { field, h } from "./dom.js"
import { PlaygroundView } from "./playground-view.js"
import { RequestsView } from "./requests-view.js"
import { ApiError, fetchJson, key } from "./server.js"

const POLL_MS = 1000

const views = [
  { title: "Requests", view: new RequestsView() },
  { title: "Playground", view: new PlaygroundView() },
  { title: "Connect", view: new ConnectView() },
].map((tab) => ({ ...tab, link: h("a", { href: `#${tab.title.toLowerCase()}` }, tab.title) }))

const state = h("span", { class: "pill", role: "status" })
const refusal = h("p", { class: "muted", role: "alert" })
const keyInput = h("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" })
const lock = h(
  "form",
  {
    class: "card lock",
    hidden: true,
    onsubmit(event: Event) {
      event.preventDefault()
      key.set(keyInput.value.trim())
      keyInput.value = ""
      void poll()
    },
  },
  h("h2", {}, "This page shows everyone's prompts"),
  refusal,
  h("div", { class: "controls" }, field("Admin key", keyInput), h("button", {}, "Unlock")),
)

function showTab(): void {
  const chosen = views.find(({ link }) => link.hash === location.hash) ?? views[0]
  for (const tab of views) {
    tab.view.element.hidden = tab !== chosen || !lock.hidden
    tab.link.ariaCurrent = tab === chosen ? "page" : null
  }
}

function showState(text: string, tone: string): void {
  if (state.textContent !== text) state.textContent = text
  state.className = `pill ${tone}`
}

async function poll(): Promise<void> {
  try {
    const overview = await fetchJson<Overview>("overview")
    for (const { view } of views) view.update(overview)
    lock.hidden = true
    showState("live", "good")
  } catch (error) {
    if (!(error instanceof ApiError) || ![401, 403].includes(error.status))
      return showState("no answer", "bad")
    refusal.textContent = error.message
    lock.hidden = false
    showState("locked", "warn")
    keyInput.focus()
  }
  showTab()
}

document.body.append(
  h(
    "header",
    { class: "top" },
    h("h1", {}, "Dragoman"),
    h("nav", {}, ...views.map(({ link }) => link)),
    state,
  ),
  h("main", {}, lock, ...views.map(({ view }) => view.element)),
)
addEventListener("hashchange", showTab)
showTab()
void poll()
setInterval(() => lock.hidden && !document.hidden && poll(), POLL_MS)
