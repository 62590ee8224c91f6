import { splitWindow } from "../../../adapters/util/split-window.js"
import { pickerModels, type ServerInfo } from "../connection.js"
import { prettyJson } from "../quote.js"
import type { Assistant, Setup } from "./assistant.js"

function oneModel({ url, model, contextSize }: ServerInfo): Setup {
  return {
    env: {
      COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
      COPILOT_PROVIDER_TYPE: "openai",
      COPILOT_MODEL: model,
      COPILOT_PROVIDER_MAX_PROMPT_TOKENS: contextSize && splitWindow(contextSize).input,
      COPILOT_PROVIDER_MAX_OUTPUT_TOKENS: contextSize && splitWindow(contextSize).output,
    },
  }
}

function everyModel(connection: ServerInfo): Setup {
  const providers = [{ name: "dragoman", type: "openai", baseUrl: `${connection.url}/v1` }]
  const models = pickerModels(connection).map(({ id, known, context, input, output, vision }) => ({
    id,
    provider: "dragoman",
    capabilities: { supports: { vision } },
    ...(known && { maxContextWindowTokens: context, maxPromptTokens: input, maxOutputTokens: output }),
  }))
  return {
    env: {
      COPILOT_PROVIDERS_CONFIG: { file: "providers.json" },
      COPILOT_MODEL: `dragoman/${connection.model}`,
    },
    files: { "providers.json": prettyJson({ providers, models }) },
  }
}

export const copilot: Assistant = {
  title: "Copilot CLI",
  command: "copilot",
  install: "npm install -g @github/copilot",
  keyVariable: "COPILOT_PROVIDER_API_KEY",
  minContextSize: 32_768,
  // Copilot takes several models only from a file, where it ignores `apiKeyCommand`. So with a key, it gets one model.
  setup: (connection) =>
    connection.others?.length && !connection.needsKey ? everyModel(connection) : oneModel(connection),
}
