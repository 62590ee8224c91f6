import { splitWindow } from "../../../adapters/util/split-window.js"
import { CLIENT_TIMEOUT_MS, describeModel, pickerModels } from "../connection.js"
import type { Assistant } from "./assistant.js"

/** Gemini CLI assumes this window for every model. No setting changes it. */
const ASSUMED_WINDOW = 1_048_576

/** Gemini CLI's names for its light background jobs. */
const SMALL_JOBS = [
  "classifier",
  "prompt-completion",
  "fast-ack-helper",
  "summarizer-default",
  "summarizer-shell",
]

/** The rows of Gemini CLI's own picker. They are hidden, since each would reach the same model here. */
const BUILT_IN_MODELS = [
  "auto",
  ...["gemini-2.5-pro", "gemini-2.5-flash", "gemini-2.5-flash-lite"],
  ...["gemini-3-pro-preview", "gemini-3-flash-preview", "gemini-3.1-pro-preview", "gemini-3.1-flash-lite"],
  ...["gemini-3.5-flash", "gemini-3.5-flash-lite", "gemini-3.8-flash"],
  ...["gemma-4-31b-it", "gemma-4-26b-a4b-it"],
]

export const gemini: Assistant = {
  title: "Gemini CLI",
  command: "gemini",
  install: "npm install -g @google/gemini-cli",
  keyVariable: "GEMINI_API_KEY",
  minContextSize: 24_576,
  setup(connection) {
    const { url, model, contextSize, smallModel = model } = connection
    // Gemini CLI expands variables in its settings, so a name with a `$` cannot be written there.
    const rows = pickerModels(connection).filter(({ id }) => !id.includes("$"))
    const hidden = BUILT_IN_MODELS.map((id) => [id, { isVisible: false }])
    const definitions = rows.map((row) => [
      row.id,
      { tier: "custom", isVisible: true, displayName: row.id, dialogDescription: describeModel(row) },
    ])
    const customOverrides = [
      // Without this, summaries and other background work ask for Google's models by name.
      { match: { overrideScope: "core" }, modelConfig: { model: "$GEMINI_MODEL" } },
      // A match by name beats the override above, so a model that is chosen in the picker is not redirected.
      ...rows.map(({ id }) => ({ match: { model: id }, modelConfig: { model: id } })),
      ...SMALL_JOBS.map((job) => ({
        match: { model: job },
        modelConfig: { model: "$DRAGOMAN_SMALL_MODEL" },
      })),
    ]
    return {
      env: { GOOGLE_GEMINI_BASE_URL: url, GEMINI_MODEL: model, DRAGOMAN_SMALL_MODEL: smallModel },
      home: {
        variable: "GEMINI_CLI_HOME",
        usual: "",
        folder: ".gemini",
        settings: {
          security: { auth: { selectedType: "gemini-api-key" } },
          model: {
            requestTimeoutMs: CLIENT_TIMEOUT_MS,
            compressionThreshold: contextSize && splitWindow(contextSize).input / ASSUMED_WINDOW,
          },
          experimental: { dynamicModelConfiguration: true },
          modelConfigs: {
            modelDefinitions: Object.fromEntries([...hidden, ...definitions]),
            customOverrides,
          },
        },
        linked: [
          "GEMINI.md",
          "agents",
          "commands",
          "extensions",
          "policies",
          "skills",
          "trustedFolders.json",
        ],
      },
    }
  },
}
