import { connectionGuides } from "../../clients/index.js"
import type { Overview } from "../api.js"
import { code, copyButton, field, h, redraw } from "./dom.js"
import { ModelInput } from "./models.js"
import { address } from "./server.js"

export class ConnectView {
  #overview?: Overview
  readonly #model = new ModelInput()
  readonly #guides = h("div", { class: "guides" })
  readonly element = h(
    "div",
    { oninput: () => this.#draw() },
    h(
      "div",
      { class: "card controls" },
      field("Model", this.#model.input),
      this.#model.suggestions,
      h(
        "p",
        { class: "muted" },
        "For the first five, ",
        h("code", {}, "dragoman launch"),
        " does all of this for you.",
      ),
    ),
    this.#guides,
  )

  update(overview: Overview): void {
    this.#overview = overview
    this.#model.update(overview)
    this.#draw()
  }

  #draw(): void {
    const model = this.#model.input.value
    const { needsKey = false, models = [] } = this.#overview ?? {}
    const connection = {
      url: address,
      model,
      needsKey,
      contextSize: models.find(({ name }) => name === model)?.contextSize,
    }
    redraw(this.#guides, connection, () =>
      connectionGuides(connection).map(({ title, text }) => {
        const body = code(`Settings for ${title}`, text)
        return h(
          "article",
          { class: "card" },
          h("header", {}, h("h3", {}, title), copyButton(`the settings for ${title}`, body)),
          body,
        )
      }),
    )
  }
}
