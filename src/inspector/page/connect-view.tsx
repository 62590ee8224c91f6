import type { VNode } from "preact"
import { connectionGuides } from "../../clients/index.js"
import type { Overview } from "../api.js"
import { CopyButton } from "./components/copy-button.js"
import { ModelPicker, useModelChoice } from "./components/model-picker.js"
import { Scroller, Text } from "./components/text.js"
import { address } from "./server.js"

export function ConnectView({ overview }: { overview: Overview }): VNode {
  const choice = useModelChoice(overview)
  const { name: model } = choice
  const { needsKey, models } = overview
  const contextSize = models.find(({ name }) => name === model)?.contextSize
  const guides = model ? connectionGuides({ url: address, model, needsKey, contextSize }) : []
  return (
    <div class="view stack">
      <div class="card controls">
        <ModelPicker {...choice} />
        <p class="muted">
          For an assistant that runs in a terminal, <code>dragoman launch</code> does all of this for you.
        </p>
      </div>
      {!model && <p class="empty">Name a model to see each client's settings.</p>}
      <div class="guides">
        {guides.map(({ id, title, text }) => (
          <article key={id} class="card stack">
            <header>
              <h2>{title}</h2>
              <CopyButton label={`Copy the settings for ${title}`} text={() => text} />
            </header>
            <Scroller label={`Settings for ${title}`}>
              <Text text={text} code />
            </Scroller>
          </article>
        ))}
      </div>
    </div>
  )
}
