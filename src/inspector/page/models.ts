import type { ModelView, Overview } from "../api.js"
import { type Child, h } from "./dom.js"
import { bytes, whole } from "./format.js"

export function facts(pairs: [label: string, value: string | false | undefined][]): HTMLElement {
  const given = pairs.filter(([, value]) => value)
  return h(
    "dl",
    { class: "facts" },
    ...given.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value))),
  )
}

function stateOf({ local, members }: ModelView): [text: string, tone: string] {
  if (local) return [local.state, { loaded: "good", loading: "warn", unloaded: "" }[local.state]]
  if (!members) return ["provider", ""]
  return [
    `${members.up} of ${members.all} up`,
    members.up === members.all ? "good" : members.up > 0 ? "warn" : "bad",
  ]
}

function card(model: ModelView): HTMLElement {
  const { name, local, contextSize, fallbacks } = model
  const [state, tone] = stateOf(model)
  return h(
    "article",
    { class: "card model" },
    h(
      "header",
      {},
      h("h3", {}, name),
      model.isDefault && h("span", { class: "muted" }, "default"),
      h("span", { class: `pill ${tone}` }, state),
    ),
    facts([
      ["Device", local?.device],
      ["Backend", !local && model.backend],
      ["Memory", local?.memoryBytes !== undefined && bytes(local.memoryBytes)],
      ["Window", contextSize !== undefined && whole(contextSize)],
      ["Queue", local && `${local.running} running, ${local.queued} waiting`],
      ["Cache", local?.cacheBytes !== undefined && bytes(local.cacheBytes)],
      ["Falls back to", fallbacks.join(", ")],
    ]),
  )
}

export function modelCards({ models, providers, passThrough }: Overview): Child[] {
  const unused = providers.filter((name) => !models.some(({ backend }) => backend.startsWith(`${name}/`)))
  const others = unused.map((name) => ({
    name: name === passThrough ? "any name" : `${name}/…`,
    backend: name,
    isDefault: false,
    fallbacks: [],
  }))
  return [...models, ...others].map(card)
}

/** A text field that suggests the models, since a provider's can be named freely. */
export class ModelInput {
  static #made = 0
  readonly #id = `models-${ModelInput.#made++}`
  readonly input = h("input", { list: this.#id, spellcheck: "false", autocomplete: "off", required: true })
  readonly suggestions = h("datalist", { id: this.#id })
  #filled = false

  update({ models, providers, passThrough }: Overview): void {
    const names = [...models.map(({ name }) => name), ...providers.map((name) => `${name}/`)]
    if (names.join() !== [...this.suggestions.options].map(({ value }) => value).join())
      this.suggestions.replaceChildren(...names.map((value) => h("option", { value })))
    if (!this.#filled)
      this.input.value =
        models.find(({ isDefault }) => isDefault)?.name ?? (passThrough ? "default" : (names[0] ?? ""))
    this.#filled = true
  }
}
