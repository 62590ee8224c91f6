import { CLIENT_TIMEOUT_MS, KEY_VARIABLE, pickerModels, type ServerInfo } from "../connection.js"
import type { Assistant } from "./assistant.js"

function configOf(connection: ServerInfo): string {
  const { url, model, smallModel = model } = connection
  const models = pickerModels(connection).map(({ id, known, context, output, vision }) => [
    id,
    {
      limit: known ? { context, output } : undefined,
      attachment: vision,
      modalities: { input: vision ? ["text", "image"] : ["text"], output: ["text"] },
    },
  ])
  const timeouts = { timeout: false, headerTimeout: CLIENT_TIMEOUT_MS, chunkTimeout: CLIENT_TIMEOUT_MS }
  const dragoman = {
    name: "Dragoman",
    npm: "@ai-sdk/openai-compatible",
    env: [KEY_VARIABLE],
    options: { baseURL: `${url}/v1`, ...timeouts },
    models: Object.fromEntries(models),
  }
  const config = { model: `dragoman/${model}`, small_model: `dragoman/${smallModel}`, provider: { dragoman } }
  // opencode expands {env:…} and {file:…} before it parses the JSON, so those are escaped in a model's name.
  return JSON.stringify(config).replace(/\{(?=env:|file:)/g, "\\u007b")
}

export const opencode: Assistant = {
  title: "opencode",
  command: "opencode",
  install: "npm install -g opencode-ai",
  keyVariable: KEY_VARIABLE,
  minContextSize: 24_576,
  setup: (connection) => ({ env: { OPENCODE_CONFIG_CONTENT: configOf(connection) } }),
}

/** Kilo's command line is a fork of opencode. */
export const kilo: Assistant = {
  ...opencode,
  title: "Kilo",
  command: "kilo",
  install: "npm install -g @kilocode/cli",
  setup: (connection) => ({ env: { KILO_CONFIG_CONTENT: configOf(connection) } }),
}
