import { CLIENT_TIMEOUT_MS, KEY_VARIABLE } from "../connection.js"
import { quoted } from "../quote.js"
import type { Assistant } from "./assistant.js"

export const codex: Assistant = {
  title: "Codex",
  command: "codex",
  install: "npm install -g @openai/codex",
  keyVariable: KEY_VARIABLE,
  minContextSize: 24_576,
  setup({ url, model }) {
    const provider = {
      name: "Dragoman",
      base_url: `${url}/v1`,
      // Codex reads windows from this list, which has an alias or a provider's model only if the query names it.
      model_catalog_url: `${url}/v1/models?model=${encodeURIComponent(model)}`,
      env_key: KEY_VARIABLE,
      wire_api: "responses",
      stream_idle_timeout_ms: CLIENT_TIMEOUT_MS,
    }
    const settings = [
      ...Object.entries({ model, model_provider: "dragoman" }),
      ...Object.entries(provider).map(([key, value]) => [`model_providers.dragoman.${key}`, value] as const),
    ]
    const args = settings.flatMap(([key, value]) => [
      "-c",
      `${key}=${typeof value === "string" ? quoted(value) : value}`,
    ])
    return { args }
  },
}
