import type { VNode } from "preact"
import { useRef, useState } from "preact/hooks"
import { PROVIDER_PROTOCOLS, type ProviderProtocol } from "../../../../adapters/registry.js"
import type { Overview } from "../../api.js"
import { ModelPicker, useModelChoice } from "../components/model-picker.js"
import { Select } from "../components/select.js"
import { ChatLog } from "./chat-log.js"
import { ExchangeView } from "./exchange-view.js"
import { useChat } from "./use-chat.js"

/** Bedrock's stream is binary, and the page has no reader for it. */
const PROTOCOLS = PROVIDER_PROTOCOLS.filter((name) => name !== "bedrock")

/** The settings that are numbers, by their names in `Settings`. One that is left empty is not sent. */
const NUMBERS = [
  { name: "temperature", label: "Temperature", min: 0, max: 2, step: "any" },
  { name: "maxTokens", label: "Max tokens", min: 1, max: undefined, step: "1" },
  { name: "choices", label: "Choices (n)", min: 1, max: 8, step: "1" },
]

export function PlaygroundView({ overview, hidden }: { overview: Overview; hidden: boolean }): VNode {
  const model = useModelChoice(overview, !hidden)
  const [protocol, setProtocol] = useState<ProviderProtocol>("openai-chat")
  const chat = useChat()
  const message = useRef<HTMLTextAreaElement>(null)

  async function send(form: HTMLFormElement): Promise<void> {
    const box = message.current
    const text = box?.value
    if (!box || !text?.trim() || chat.isRunning) return
    const fields = new FormData(form)
    const given = NUMBERS.filter(({ name }) => fields.get(name))
    const settings = Object.fromEntries(given.map(({ name }) => [name, Number(fields.get(name))]))
    box.value = ""
    box.focus()
    const exchange = await chat.ask(text, {
      protocol,
      model: model.name,
      system: String(fields.get("system")),
      settings,
    })
    // The question did not join the history, so it is offered again.
    if (exchange?.state === "failed") box.value ||= text
  }

  function sendOnEnter(event: KeyboardEvent): void {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return
    event.preventDefault()
    if (!event.repeat) message.current?.form?.requestSubmit()
  }

  return (
    <form
      class="card playground"
      hidden={hidden}
      onSubmit={(event) => {
        event.preventDefault()
        void send(event.currentTarget)
      }}
    >
      <div class="controls">
        <ModelPicker {...model} />
        <Select
          label="Protocol"
          value={protocol}
          options={PROTOCOLS}
          onChange={(name) => setProtocol(name as ProviderProtocol)}
        />
        <label class="field wide">
          <span>System prompt</span>
          <input name="system" dir="auto" placeholder="optional" />
        </label>
        {NUMBERS.map(({ label, ...input }) => (
          <label key={input.name} class="field narrow">
            <span>{label}</span>
            <input type="number" {...input} />
          </label>
        ))}
      </div>
      <ChatLog questions={chat.exchanges.length}>
        {chat.exchanges.map((exchange, at) => (
          <ExchangeView key={at} {...exchange} />
        ))}
      </ChatLog>
      <div class="controls composer">
        <textarea
          ref={message}
          rows={2}
          dir="auto"
          aria-label="Message"
          placeholder="Enter sends. Shift+Enter starts a new line."
          onKeyDown={sendOnEnter}
        />
        <button type="button" class="quiet" onClick={chat.clear}>
          New chat
        </button>
        <button type="button" class="quiet" disabled={!chat.isRunning} onClick={chat.stop}>
          Stop
        </button>
        {/* An error can put the question back between the two clicks of a double click. */}
        <button
          type="submit"
          disabled={chat.isRunning}
          onClick={(event) => event.detail > 1 && event.preventDefault()}
        >
          Send
        </button>
      </div>
    </form>
  )
}
