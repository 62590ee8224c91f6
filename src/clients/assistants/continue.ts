import { CLIENT_TIMEOUT_MS, KEY_VARIABLE, pickerModels, type ServerInfo } from "../connection.js"
import { quoted } from "../quote.js"
import type { Assistant } from "./assistant.js"

/** A whole `config.yaml`, which Continue's extension and its command line both read. */
export function continueConfig(connection: ServerInfo, key: string): string {
  const entry = (name: string, provider: string, model: string, base: string, more: string[]): string[] => [
    `  - name: ${quoted(name)}`,
    ...[
      `provider: ${provider}`,
      `model: ${quoted(model)}`,
      `apiBase: ${quoted(base)}`,
      `apiKey: ${key}`,
      ...more,
    ].map((line) => `    ${line}`),
  ]
  const { url, model } = connection
  return [
    ...["name: Dragoman", "version: 1.0.0", "schema: v1", "models:"],
    ...pickerModels(connection).flatMap(({ id, context, output, vision }) =>
      entry(id, "openai", id, `${url}/v1`, [
        "roles: [chat, edit, apply]",
        `capabilities: [tool_use${vision ? ", image_input" : ""}]`,
        `defaultCompletionOptions: { contextLength: ${context}, maxTokens: ${output} }`,
        `requestOptions: { timeout: ${CLIENT_TIMEOUT_MS} }`,
      ]),
    ),
    ...entry("Dragoman autocomplete", "ollama", model, `${url}/`, ["roles: [autocomplete]"]),
  ].join("\n")
}

export const continueCli: Assistant = {
  title: "Continue",
  command: "cn",
  install: "npm install -g @continuedev/cli",
  keyVariable: KEY_VARIABLE,
  minContextSize: 16_384,
  setup: (connection) => ({
    files: { "config.yaml": continueConfig(connection, `\${{ secrets.${KEY_VARIABLE} }}`) },
    args: ["--config", { file: "config.yaml" }],
  }),
}
