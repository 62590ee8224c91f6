import { GoogleGenAI } from "@google/genai"
import { anthropic, openai } from "./clients.js"
import { modelsToml, scripted } from "./engine.js"
import { chatAnswer, scriptedProvider } from "./provider.js"
import { serve } from "./server.js"

/** A Chat provider's model, an Anthropic provider's, and the engine's. */
export const BACKENDS = ["chat", "claude", "local"]
export const KEYS = { mine: "key-of-my-own-0123456789", other: "key-of-another-0123456789" }
/** What every model answers, unless a test sets `provider.reply`. */
export const ANSWER = "Noted."

const anthropicAnswer = {
  id: "msg_01FromTheProvider",
  type: "message",
  content: [{ type: "text", text: ANSWER }],
  stop_reason: "end_turn",
  usage: { input_tokens: 11, output_tokens: 7 },
}

export function answerAny(response, { path }) {
  response.end(path.includes("/messages") ? JSON.stringify(anthropicAnswer) : chatAnswer(ANSWER))
}

/** One server with the three backends and two keys. `toml` goes first, and `script` is the local model's answer. */
export async function serveBackends({ toml = "", script = [ANSWER], env = {} } = {}) {
  const provider = await scriptedProvider()
  provider.reply = answerAny
  const config = `${toml}
    [providers.chat]
    protocol = "openai-chat"
    base_url = "${provider.url}/v1"
    retries = 0
    [providers.anthropic]
    protocol = "anthropic"
    base_url = "${provider.url}"
    retries = 0
    [models.chat]
    provider = "chat"
    model = "some-model"
    [models.claude]
    provider = "anthropic"
    model = "claude-haiku-4-5"
    ${modelsToml({ local: await scripted(script) }, "context = 16384")}
    [[keys]]
    name = "mine"
    key_env = "MY_KEY"
    admin = true
    [[keys]]
    name = "other"
    key_env = "OTHER_KEY"`
  const server = await serve(config, { env: { MY_KEY: KEYS.mine, OTHER_KEY: KEYS.other, ...env } })
  const inspect = async (path) =>
    (await server.json(`/inspector/${path}`, undefined, { "x-api-key": KEYS.mine })).body

  /** What this model last received: the text of the provider's request, or the engine's rendered prompt. */
  async function received(model) {
    if (model !== "local") return provider.last.text
    const latest = (await inspect("overview")).requests.find((row) => row.backend?.endsWith("local"))
    return (await inspect(`requests/${latest.id}`)).sent.text
  }

  return {
    server,
    provider,
    received,
    openai: (apiKey = KEYS.mine) => openai(server.url, { apiKey }),
    anthropic: (apiKey = KEYS.mine) => anthropic(server.url, { apiKey }),
    gemini: (apiKey = KEYS.mine) => new GoogleGenAI({ apiKey, httpOptions: { baseUrl: server.url } }),
  }
}
