import { messageOf } from "../../../adapters/internal/errors.js"
import type { Message } from "../../../adapters/internal/request.js"
import { PROVIDER_PROTOCOLS, type ProviderProtocol } from "../../../adapters/registry.js"
import { Fold, streamedTextOf } from "../../../adapters/stream/fold.js"
import type { Overview, ReplyPart } from "../api.js"
import { chat } from "./chat.js"
import { field, h, replace } from "./dom.js"
import { ModelInput } from "./models.js"
import { replyParts } from "./reply.js"

function said(role: Message["role"], text: string): Message {
  return { role, path: "", parts: [{ type: "text", text }] }
}

export class PlaygroundView {
  #history: Message[] = []
  #running?: AbortController
  readonly #model = new ModelInput()
  readonly #protocol = h("select", {}, ...PROVIDER_PROTOCOLS.map((name) => h("option", {}, name)))
  readonly #system = h("input", { placeholder: "optional" })
  readonly #log = h("div", {
    class: "conversation",
    role: "log",
    "aria-label": "Conversation",
    tabindex: "0",
  })
  readonly #send = h("button", {}, "Send")
  readonly #message = h("textarea", {
    rows: "2",
    "aria-label": "Message",
    placeholder: "Enter sends. Shift+Enter starts a new line.",
    onkeydown: (event: KeyboardEvent) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return
      event.preventDefault()
      if (!this.#running) this.element.requestSubmit()
    },
  })
  readonly element: HTMLFormElement = h(
    "form",
    {
      class: "card playground",
      onsubmit: (event: Event) => {
        event.preventDefault()
        if (this.#running) this.#running.abort()
        else if (this.#message.value.trim()) void this.#ask(this.#message.value)
      },
    },
    h(
      "div",
      { class: "controls" },
      field("Model", this.#model.input),
      this.#model.suggestions,
      field("Protocol", this.#protocol),
      field("System prompt", this.#system),
      h("button", { type: "button", class: "quiet", onclick: () => this.#clear() }, "New chat"),
    ),
    this.#log,
    h("div", { class: "controls" }, this.#message, this.#send),
  )

  update(overview: Overview): void {
    this.#model.update(overview)
  }

  #clear(): void {
    this.#running?.abort()
    this.#history = []
    replace(this.#log)
    this.#message.focus()
  }

  async #ask(text: string): Promise<void> {
    const [history, question] = [this.#history, said("user", text)]
    const system = this.#system.value ? [said("system", this.#system.value)] : []
    const protocol = this.#protocol.value as ProviderProtocol
    const answer = h("div", { class: "turn" }, h("p", { class: "muted" }, "Waiting for the first token…"))
    const running = new AbortController()
    const [fold, parts] = [new Fold(), [] as ReplyPart[]]
    this.#log.append(h("div", { class: "turn user" }, h("p", {}, text)), answer)
    this.#message.value = ""
    this.#running = running
    this.#send.textContent = "Stop"
    try {
      for await (const batch of chat(
        protocol,
        this.#model.input.value,
        [...system, ...history, question],
        running.signal,
      )) {
        for (const chunk of batch) {
          fold.push(chunk)
          if (chunk.type === "part-start")
            parts[chunk.index] = { type: chunk.part.type, text: streamedTextOf(chunk.part) }
          if (chunk.type === "part-delta") (parts[chunk.index] as ReplyPart).text += chunk.delta
        }
        if (parts.length > 0) replace(answer, ...replyParts(parts))
        this.#log.scrollTop = this.#log.scrollHeight
      }
      replace(answer, ...replyParts(parts))
      history.push(question, { role: "assistant", path: "", parts: fold.result().choices[0]?.parts ?? [] })
    } catch (error) {
      const stopped = running.signal.aborted
      replace(
        answer,
        ...replyParts(parts),
        h("p", { class: stopped ? "muted" : "problem" }, stopped ? "Stopped." : messageOf(error)),
      )
      // The question did not join the history, so it is offered again.
      if (!stopped) this.#message.value ||= text
    }
    this.#running = undefined
    this.#send.textContent = "Send"
  }
}
