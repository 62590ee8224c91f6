import { CLIENT_TIMEOUT_MS, KEY_VARIABLE, pickerModels } from "../connection.js"
import type { Assistant } from "./assistant.js"

export const qwen: Assistant = {
  title: "Qwen Code",
  command: "qwen",
  install: "npm install -g @qwen-code/qwen-code",
  keyVariable: KEY_VARIABLE,
  minContextSize: 49_152,
  setup(connection) {
    const { url, model, smallModel = model } = connection
    const baseUrl = `${url}/v1`
    const openai = pickerModels(connection).map(({ id, known, context, output, vision }) => ({
      id,
      name: id,
      envKey: KEY_VARIABLE,
      baseUrl,
      generationConfig: {
        timeout: CLIENT_TIMEOUT_MS,
        modalities: { image: vision },
        ...(known && { contextWindowSize: context, samplingParams: { max_tokens: output } }),
      },
    }))
    return {
      env: { QWEN_STREAM_IDLE_TIMEOUT_MS: CLIENT_TIMEOUT_MS, QWEN_STREAM_MAX_LIFETIME_MS: CLIENT_TIMEOUT_MS },
      home: {
        variable: "QWEN_HOME",
        usual: ".qwen",
        folder: "",
        settings: {
          security: { auth: { selectedType: "openai" } },
          model: { name: model, baseUrl },
          fastModel: smallModel,
          modelProviders: { openai },
        },
        linked: ["QWEN.md", "agents", "commands", "extensions", "skills", "trustedFolders.json"],
      },
    }
  },
}
