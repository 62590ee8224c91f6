import type { JsonObject } from "../../adapters/util/json.js"
import { type Connection, KEY_VARIABLE, PATIENCE_MS, splitWindow } from "./connection.js"
import { quoted } from "./quote.js"

/** All that points one run of a client at a server, but for the key. */
export interface Setup {
  /** Those that are `undefined` are left as the user has them. */
  env: Record<string, string | number | undefined>
  args?: string[]
  home?: OwnHome
}

/** For a client that takes some settings from a file only: a home folder to give it in place of the user's. */
export interface OwnHome {
  /** The variable that moves its home. */
  variable: string
  /** The folder within a home that holds its `settings.json`. */
  folder: string
  settings: JsonObject
  /** What else the user has in that folder, and should not have to do without. */
  shared: string[]
}

/** A client for the terminal. Its id is its command. */
export interface Assistant {
  title: string
  npmPackage: string
  keyVariable: string
  /** Below this window, its own prompt and its reserves leave too little for any work. */
  smallestWindow: number
  setup(connection: Connection): Setup
}

const claude: Assistant = {
  title: "Claude Code",
  npmPackage: "@anthropic-ai/claude-code",
  // With ANTHROPIC_API_KEY it would ask whether to use that key, and save the answer.
  keyVariable: "ANTHROPIC_AUTH_TOKEN",
  smallestWindow: 49_152,
  setup: ({ url, model, contextSize }) => ({
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: "",
      // Otherwise an address or a cloud in its settings file beats these variables.
      CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: 1,
      ...Object.fromEntries(
        ["BEDROCK", "VERTEX", "FOUNDRY"].map((cloud) => [`CLAUDE_CODE_USE_${cloud}`, ""]),
      ),
      ANTHROPIC_MODEL: model,
      // Its side requests and subagents ask for a model by tier.
      ...Object.fromEntries(
        ["FABLE", "OPUS", "SONNET", "HAIKU"].map((tier) => [`ANTHROPIC_DEFAULT_${tier}_MODEL`, model]),
      ),
      CLAUDE_CODE_MAX_CONTEXT_TOKENS: contextSize,
      CLAUDE_CODE_MAX_OUTPUT_TOKENS: contextSize && splitWindow(contextSize).output,
      API_TIMEOUT_MS: PATIENCE_MS,
      CLAUDE_STREAM_IDLE_TIMEOUT_MS: PATIENCE_MS,
    },
  }),
}

const codex: Assistant = {
  title: "Codex",
  npmPackage: "@openai/codex",
  keyVariable: KEY_VARIABLE,
  smallestWindow: 24_576,
  setup({ url, model, contextSize }) {
    const provider = {
      name: "Dragoman",
      base_url: `${url}/v1`,
      // An alias or a provider's model is in the catalogue only if it is asked for.
      model_catalog_url: `${url}/v1/models?model=${encodeURIComponent(model)}`,
      env_key: KEY_VARIABLE,
      wire_api: "responses",
      stream_idle_timeout_ms: PATIENCE_MS,
    }
    const window = {
      model_context_window: contextSize,
      // Once a prompt has overflowed it does not compact by itself, so it must do that in good time.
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

/** What Gemini CLI takes every model's window to be. No setting changes it. */
const GEMINI_WINDOW = 1_048_576

const gemini: Assistant = {
  title: "Gemini CLI",
  npmPackage: "@google/gemini-cli",
  keyVariable: "GEMINI_API_KEY",
  smallestWindow: 24_576,
  setup: ({ url, model, contextSize }) => ({
    env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_MODEL: model },
    home: {
      variable: "GEMINI_CLI_HOME",
      folder: ".gemini",
      settings: {
        security: { auth: { selectedType: "gemini-api-key" } },
        model: {
          requestTimeoutMs: PATIENCE_MS,
          compressionThreshold: contextSize && splitWindow(contextSize).input / GEMINI_WINDOW,
        },
        // It asks Google's models by name for summaries and other side work. It fills in the variable itself.
        modelConfigs: {
          customOverrides: [{ match: { overrideScope: "core" }, modelConfig: { model: "$GEMINI_MODEL" } }],
        },
      },
      shared: ["GEMINI.md", "agents", "commands", "extensions", "policies", "skills", "trustedFolders.json"],
    },
  }),
}

const opencode: Assistant = {
  title: "opencode",
  npmPackage: "opencode-ai",
  keyVariable: KEY_VARIABLE,
  smallestWindow: 24_576,
  setup({ url, model, contextSize }) {
    const limit = contextSize && { context: contextSize, output: splitWindow(contextSize).output }
    const timeouts = { timeout: false, headerTimeout: PATIENCE_MS, chunkTimeout: PATIENCE_MS }
    const dragoman = {
      name: "Dragoman",
      npm: "@ai-sdk/openai-compatible",
      env: [KEY_VARIABLE],
      options: { baseURL: `${url}/v1`, ...timeouts },
      models: { [model]: { limit } },
    }
    const config = { model: `dragoman/${model}`, small_model: `dragoman/${model}`, provider: { dragoman } }
    // It replaces {env:…} and {file:…} anywhere in the text, before it parses it.
    return {
      env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(config).replace(/\{(?=env:|file:)/g, "\\u007b") },
    }
  },
}

const copilot: Assistant = {
  title: "Copilot CLI",
  npmPackage: "@github/copilot",
  keyVariable: "COPILOT_PROVIDER_API_KEY",
  smallestWindow: 32_768,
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

/** A new client is one entry here. It is then launched, printed and shown in the inspector. */
export const ASSISTANTS: Record<string, Assistant> = { claude, codex, gemini, opencode, copilot }

/** A setup's variables, as an environment holds them. */
export function variablesOf({ env }: Setup): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]])),
  )
}
