import { splitWindow } from "../../../adapters/util/split-window.js"
import type { Assistant } from "./assistant.js"

export const copilot: Assistant = {
  title: "Copilot CLI",
  command: "copilot",
  install: "npm install -g @github/copilot",
  keyVariable: "COPILOT_PROVIDER_API_KEY",
  minContextSize: 32_768,
  setup: ({ url, model, contextSize }) => ({
    env: {
      COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
      COPILOT_PROVIDER_TYPE: "openai",
      COPILOT_MODEL: model,
      COPILOT_PROVIDER_MAX_PROMPT_TOKENS: contextSize && splitWindow(contextSize).input,
      COPILOT_PROVIDER_MAX_OUTPUT_TOKENS: contextSize && splitWindow(contextSize).output,
    },
  }),
}
