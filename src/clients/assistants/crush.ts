import { KEY_VARIABLE, pickerModels } from "../connection.js"
import { prettyJson } from "../quote.js"
import type { Assistant } from "./assistant.js"

export const crush: Assistant = {
  title: "Crush",
  command: "crush",
  install: "npm install -g @charmland/crush",
  keyVariable: KEY_VARIABLE,
  minContextSize: 32_768,
  setup(connection) {
    const { url, model, smallModel = model } = connection
    const dragoman = {
      name: "Dragoman",
      type: "openai-compat",
      // Crush expands variables and commands in these two.
      base_url: `${url.replaceAll("$", "%24")}/v1`,
      api_key: `$${KEY_VARIABLE}`,
      models: pickerModels(connection).map(({ id, context, output, vision }) => ({
        id,
        name: id,
        context_window: context,
        default_max_tokens: output,
        supports_attachments: vision,
      })),
    }
    const models = {
      large: { provider: "dragoman", model },
      small: { provider: "dragoman", model: smallModel },
    }
    return {
      // Crush reads the file in its data folder after the user's own configuration, which therefore still applies.
      env: { CRUSH_GLOBAL_DATA: { file: "" } },
      files: { "crush.json": prettyJson({ providers: { dragoman }, models }) },
    }
  },
}
