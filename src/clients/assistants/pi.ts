import { KEY_VARIABLE, pickerModels } from "../connection.js"
import { prettyJson } from "../quote.js"
import type { Assistant } from "./assistant.js"

export const pi: Assistant = {
  title: "pi",
  command: "pi",
  install: "npm install -g @mariozechner/pi-coding-agent",
  keyVariable: KEY_VARIABLE,
  minContextSize: 24_576,
  setup(connection) {
    const provider = {
      name: "Dragoman",
      baseUrl: `${connection.url}/v1`,
      // pi reads this as the name of an environment variable.
      apiKey: KEY_VARIABLE,
      api: "openai-completions",
      models: pickerModels(connection).map(({ id, context, output, vision }) => ({
        id,
        name: id,
        reasoning: true,
        input: vision ? ["text", "image"] : ["text"],
        cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
        contextWindow: context,
        maxTokens: output,
      })),
    }
    // An extension adds a provider for one run, and leaves the user's settings and sessions where they are.
    const extension = `export default (pi) => pi.registerProvider("dragoman", ${prettyJson(provider)})`
    return {
      files: { "dragoman.js": extension },
      args: ["--extension", { file: "dragoman.js" }, "--provider", "dragoman", "--model", connection.model],
    }
  },
}
