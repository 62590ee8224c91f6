import { CLIENT_TIMEOUT_MS, pickerModels } from "../connection.js"
import { prettyJson } from "../quote.js"
import type { Assistant } from "./assistant.js"

export const aider: Assistant = {
  title: "aider",
  command: "aider",
  install: "pipx install aider-chat",
  // A project's own .env would override OPENAI_API_KEY.
  keyVariable: "AIDER_OPENAI_API_KEY",
  minContextSize: 8192,
  setup(connection) {
    const { url, model, smallModel = model } = connection
    const metadata = pickerModels(connection).map(({ id, input, output, vision }) => [
      `openai/${id}`,
      {
        litellm_provider: "openai",
        mode: "chat",
        max_input_tokens: input,
        max_output_tokens: output,
        supports_vision: vision,
      },
    ])
    const options = {
      "--openai-api-base": `${url}/v1`,
      "--model": `openai/${model}`,
      "--weak-model": `openai/${smallModel}`,
      "--model-metadata-file": { file: "models.json" },
      "--timeout": String(CLIENT_TIMEOUT_MS / 1000),
    }
    return {
      files: { "models.json": prettyJson(Object.fromEntries(metadata)) },
      args: Object.entries(options).flat(),
    }
  },
}
