import { CLIENT_TIMEOUT_MS, pickerModels } from "../connection.js"
import { prettyJson } from "../quote.js"
import type { Assistant } from "./assistant.js"

const PROVIDER = "openai-compatible"

export const cline: Assistant = {
  title: "Cline",
  command: "cline",
  install: "npm install -g cline",
  keyVariable: "OPENAI_API_KEY",
  minContextSize: 24_576,
  setup(connection) {
    const settings = {
      provider: PROVIDER,
      model: connection.model,
      baseUrl: `${connection.url}/v1`,
      timeout: CLIENT_TIMEOUT_MS,
    }
    const entry = { settings, updatedAt: new Date(0).toISOString(), tokenSource: "manual" }
    const models = pickerModels(connection).map(({ id, context, input, output, vision }) => [
      id,
      {
        id,
        name: id,
        contextWindow: context,
        maxInputTokens: input,
        maxTokens: output,
        supportsVision: vision,
      },
    ])
    return {
      env: {
        CLINE_PROVIDER_SETTINGS_PATH: { file: "providers.json" },
        // Cline's background daemon would go on with the settings that it was started with.
        CLINE_SESSION_BACKEND_MODE: "local",
      },
      files: {
        "providers.json": prettyJson({
          version: 1,
          lastUsedProvider: PROVIDER,
          providers: { [PROVIDER]: entry },
        }),
        "models.json": prettyJson({
          version: 1,
          providers: { [PROVIDER]: { models: Object.fromEntries(models) } },
        }),
      },
    }
  },
}
