import { ASSUMED_CONTEXT } from "../../adapters/routes.js"
import { type Connection, DUMMY_KEY, splitWindow } from "./connection.js"
import { quoted } from "./quote.js"

/** Editors always need a window size, even a guessed one. `key` is a placeholder, never a real key. */
export interface EditorConnection extends Pick<Connection, "url" | "model" | "needsKey"> {
  contextSize: number
  key: string
}

export interface Editor {
  title: string
  /** Where the settings go. These lines become comments unescaped, so they must not hold a user's text. */
  instructions: string[]
  comment: "//" | "#"
  settings(connection: EditorConnection): string
}

const json = (value: unknown): string => JSON.stringify(value, null, 2)

/** For settings that are typed into a form. */
function formFields(values: Record<string, string | number>): string {
  return Object.entries(values)
    .map(([label, value]) => `${label}: ${String(value).replace(/\p{Cc}/gu, " ")}`)
    .join("\n")
}

export const EDITORS: Record<string, Editor> = {
  vscode: {
    title: "VS Code",
    instructions: [
      'Run "Chat: Manage Language Models", choose Add Models, then Custom Endpoint, and enter the key there.',
      "Then give the new group in chatLanguageModels.json these fields, and keep its apiKey.",
    ],
    comment: "//",
    settings({ url, model, contextSize }) {
      const { input: maxInputTokens, output: maxOutputTokens } = splitWindow(contextSize)
      const capabilities = {
        toolCalling: true,
        thinking: true,
        vision: false,
        maxInputTokens,
        maxOutputTokens,
      }
      const models = [{ id: model, name: model, url: `${url}/v1/chat/completions`, ...capabilities }]
      return json({ name: "Dragoman", vendor: "customendpoint", apiType: "chat-completions", models })
    },
  },
  cursor: {
    title: "Cursor",
    instructions: [
      "In Cursor Settings, under Models. Cursor's own servers make the call, so the address must be",
      "a public one with HTTPS, and the server must ask for a key.",
    ],
    comment: "#",
    settings: ({ url, model, key }) =>
      formFields({
        "OpenAI API Key": key,
        "Override OpenAI Base URL": `${url}/v1`,
        "Add Custom Model": model,
      }),
  },
  continue: {
    title: "Continue",
    instructions: ["In ~/.continue/config.yaml. The second entry needs a model that can fill in the middle."],
    comment: "#",
    settings({ url, model, contextSize, key }) {
      const entry = (name: string, provider: string, base: string, more: string[]): string[] => [
        `  - name: ${name}`,
        ...[
          `provider: ${provider}`,
          `model: ${quoted(model)}`,
          `apiBase: ${quoted(base)}`,
          `apiKey: ${key}`,
          ...more,
        ].map((line) => `    ${line}`),
      ]
      return [
        "models:",
        ...entry("Dragoman", "openai", `${url}/v1`, [
          "roles: [chat, edit, apply]",
          "capabilities: [tool_use]",
          `defaultCompletionOptions: { contextLength: ${contextSize}, maxTokens: ${splitWindow(contextSize).output} }`,
        ]),
        ...entry("Dragoman autocomplete", "ollama", `${url}/`, ["roles: [autocomplete]"]),
      ].join("\n")
    },
  },
  zed: {
    title: "Zed",
    instructions: [
      "In Zed's settings.json. A key goes in the llama.cpp provider's panel, or in LLAMACPP_API_KEY.",
    ],
    comment: "//",
    settings({ url, model, contextSize }) {
      const available_models = [{ name: model, max_tokens: contextSize, supports_tools: true }]
      return json({
        language_models: { "llama.cpp": { api_url: url, auto_discover: false, available_models } },
      })
    },
  },
  cline: {
    title: "Cline",
    instructions: ["In Cline's settings, under API Configuration."],
    comment: "#",
    settings: ({ url, model, contextSize, key }) =>
      formFields({
        "API Provider": "OpenAI Compatible",
        "Base URL": `${url}/v1`,
        "API Key": key,
        "Model ID": model,
        "Context Window Size": contextSize,
        "Max Output Tokens": splitWindow(contextSize).output,
      }),
  },
  "llama.vscode": {
    title: "llama.vscode",
    instructions: ["In VS Code's settings.json. Completion needs a model that can fill in the middle."],
    comment: "//",
    settings({ url, model, key, needsKey }) {
      const perUse = ["", "_chat", "_tools"].flatMap((use) => [
        [`llama-vscode.endpoint${use}`, url],
        [`llama-vscode.api_key${use}`, needsKey ? key : undefined],
      ])
      return json({ ...Object.fromEntries(perUse), "llama-vscode.ai_model": model })
    },
  },
}

export function editorGuide({ instructions, comment, settings }: Editor, connection: Connection): string {
  const { contextSize = ASSUMED_CONTEXT, needsKey } = connection
  const warning = connection.contextSize
    ? []
    : [`The model's window is not known. Any figure for it below is a guess.`]
  return [
    ...[...instructions, ...warning].map((line) => `${comment} ${line}`),
    settings({ ...connection, contextSize, key: needsKey ? "YOUR_KEY" : DUMMY_KEY }),
  ].join("\n")
}
