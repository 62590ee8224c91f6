import type { JsonObject } from "../../adapters/util/json.js"
import { CLIENT_TIMEOUT_MS, type Connection, KEY_VARIABLE, splitWindow } from "./connection.js"
import { quoted } from "./quote.js"

/** The settings that point one run of a client at a server. The API key is added separately. */
export interface Setup {
  /** Environment variables. One that is `undefined` keeps the user's value. */
  env: Record<string, string | number | undefined>
  args?: string[]
  home?: ClientHome
}

/** A separate home folder, for a client that reads some settings only from a file. The user's file is not changed. */
export interface ClientHome {
  /** The environment variable that sets the client's home folder. */
  variable: string
  /** The folder within the home that holds `settings.json`. */
  folder: string
  settings: JsonObject
  /** The user's other files in that folder, which are linked into the separate home. */
  linked: string[]
}

/** A coding assistant that runs in a terminal. Its key in `ASSISTANTS` is the name of its command. */
export interface Assistant {
  title: string
  npmPackage: string
  keyVariable: string
  /** In a smaller window, the client's system prompt and reserved tokens leave too little room to work. */
  minContextSize: number
  setup(connection: Connection): Setup
}

const claude: Assistant = {
  title: "Claude Code",
  npmPackage: "@anthropic-ai/claude-code",
  // With ANTHROPIC_API_KEY, Claude Code would ask whether to use that key, and save the answer.
  keyVariable: "ANTHROPIC_AUTH_TOKEN",
  minContextSize: 49_152,
  setup: ({ url, model, contextSize }) => ({
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "",
      // Without this, a base URL or a cloud provider in the user's settings file overrides these variables.
      CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: 1,
      ...Object.fromEntries(
        ["BEDROCK", "VERTEX", "FOUNDRY"].map((cloud) => [`CLAUDE_CODE_USE_${cloud}`, ""]),
      ),
      ANTHROPIC_MODEL: model,
      // Background requests and subagents ask for a model by tier.
      ...Object.fromEntries(
        ["FABLE", "OPUS", "SONNET", "HAIKU"].map((tier) => [`ANTHROPIC_DEFAULT_${tier}_MODEL`, model]),
      ),
      CLAUDE_CODE_MAX_CONTEXT_TOKENS: contextSize,
      CLAUDE_CODE_MAX_OUTPUT_TOKENS: contextSize && splitWindow(contextSize).output,
      API_TIMEOUT_MS: CLIENT_TIMEOUT_MS,
      CLAUDE_STREAM_IDLE_TIMEOUT_MS: CLIENT_TIMEOUT_MS,
    },
  }),
}

const codex: Assistant = {
  title: "Codex",
  npmPackage: "@openai/codex",
  keyVariable: KEY_VARIABLE,
  minContextSize: 24_576,
  setup({ url, model, contextSize }) {
    const provider = {
      name: "Dragoman",
      base_url: `${url}/v1`,
      // The catalogue lists an alias or a provider's model only if the query names it.
      model_catalog_url: `${url}/v1/models?model=${encodeURIComponent(model)}`,
      env_key: KEY_VARIABLE,
      wire_api: "responses",
      stream_idle_timeout_ms: CLIENT_TIMEOUT_MS,
    }
    const window = {
      model_context_window: contextSize,
      // Codex does not compact after an overflow error, so it must compact before the window is full.
      model_auto_compact_token_limit: contextSize && splitWindow(contextSize).input,
    }
    const settings = [
      ...Object.entries({ model, model_provider: "dragoman", ...window }),
      ...Object.entries(provider).map(([key, value]) => [`model_providers.dragoman.${key}`, value] as const),
    ]
    const args = settings.flatMap(([key, value]) =>
      value === undefined ? [] : ["-c", `${key}=${typeof value === "string" ? quoted(value) : value}`],
    )
    return { env: {}, args }
  },
}

/** Gemini CLI assumes this window for every model. No setting changes it. */
const GEMINI_ASSUMED_WINDOW = 1_048_576

const gemini: Assistant = {
  title: "Gemini CLI",
  npmPackage: "@google/gemini-cli",
  keyVariable: "GEMINI_API_KEY",
  minContextSize: 24_576,
  setup: ({ url, model, contextSize }) => ({
    env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_MODEL: model },
    home: {
      variable: "GEMINI_CLI_HOME",
      folder: ".gemini",
      settings: {
        security: { auth: { selectedType: "gemini-api-key" } },
        model: {
          requestTimeoutMs: CLIENT_TIMEOUT_MS,
          compressionThreshold: contextSize && splitWindow(contextSize).input / GEMINI_ASSUMED_WINDOW,
        },
        // Without this, summaries and other background work ask for Google's models by name.
        // Gemini CLI expands the variable itself.
        modelConfigs: {
          customOverrides: [{ match: { overrideScope: "core" }, modelConfig: { model: "$GEMINI_MODEL" } }],
        },
      },
      linked: ["GEMINI.md", "agents", "commands", "extensions", "policies", "skills", "trustedFolders.json"],
    },
  }),
}

const opencode: Assistant = {
  title: "opencode",
  npmPackage: "opencode-ai",
  keyVariable: KEY_VARIABLE,
  minContextSize: 24_576,
  setup({ url, model, contextSize }) {
    const limit = contextSize && { context: contextSize, output: splitWindow(contextSize).output }
    const timeouts = { timeout: false, headerTimeout: CLIENT_TIMEOUT_MS, chunkTimeout: CLIENT_TIMEOUT_MS }
    const dragoman = {
      name: "Dragoman",
      npm: "@ai-sdk/openai-compatible",
      env: [KEY_VARIABLE],
      options: { baseURL: `${url}/v1`, ...timeouts },
      models: { [model]: { limit } },
    }
    const config = { model: `dragoman/${model}`, small_model: `dragoman/${model}`, provider: { dragoman } }
    // opencode expands {env:…} and {file:…} before it parses the JSON, so those are escaped in a model's name.
    return {
      env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(config).replace(/\{(?=env:|file:)/g, "\\u007b") },
    }
  },
}

const copilot: Assistant = {
  title: "Copilot CLI",
  npmPackage: "@github/copilot",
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

/** A new assistant needs only an entry here, for `launch`, `launch --print` and the inspector. */
export const ASSISTANTS: Record<string, Assistant> = { claude, codex, gemini, opencode, copilot }

/** A setup's environment variables as strings, without the undefined ones. */
export function variablesOf({ env }: Setup): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]])),
  )
}
