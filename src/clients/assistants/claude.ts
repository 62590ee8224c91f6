import { splitWindow } from "../../../adapters/util/split-window.js"
import { CLIENT_TIMEOUT_MS, describeModel, pickerModels, type ServerInfo } from "../connection.js"
import type { Assistant } from "./assistant.js"

/** Background requests and subagents ask for a model by tier. */
const TIERS = ["fable", "opus", "sonnet", "haiku"]

/** If an alias names the tier, as `claude-haiku-*` does, its model serves that tier. */
function modelOfTier(tier: string, { model, smallModel = model, aliases = {} }: ServerInfo): string {
  const aliased = Object.entries(aliases).find(([alias]) => alias.includes(tier))?.[1]
  return aliased ?? (tier === "haiku" ? smallModel : model)
}

export const claude: Assistant = {
  title: "Claude Code",
  command: "claude",
  install: "npm install -g @anthropic-ai/claude-code",
  // With ANTHROPIC_API_KEY, Claude Code would ask whether to use that key, and save the answer.
  keyVariable: "ANTHROPIC_AUTH_TOKEN",
  minContextSize: 49_152,
  setup(connection) {
    const { url, model, contextSize } = connection
    const options = pickerModels(connection).map((row) => ({
      model: row.id,
      label: row.id,
      description: describeModel(row),
    }))
    return {
      env: {
        ANTHROPIC_BASE_URL: url,
        ANTHROPIC_API_KEY: "",
        // Without this, a base URL or a cloud provider in the user's settings file overrides these variables.
        CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: 1,
        ...Object.fromEntries(
          ["BEDROCK", "VERTEX", "FOUNDRY"].map((cloud) => [`CLAUDE_CODE_USE_${cloud}`, ""]),
        ),
        ANTHROPIC_MODEL: model,
        ...Object.fromEntries(
          TIERS.map((tier) => [
            `ANTHROPIC_DEFAULT_${tier.toUpperCase()}_MODEL`,
            modelOfTier(tier, connection),
          ]),
        ),
        // Without this, the picker's "Default" row asks for a window of a million tokens.
        CLAUDE_CODE_DISABLE_1M_CONTEXT: 1,
        CLAUDE_CODE_MAX_CONTEXT_TOKENS: contextSize,
        CLAUDE_CODE_MAX_OUTPUT_TOKENS: contextSize && splitWindow(contextSize).output,
        API_TIMEOUT_MS: CLIENT_TIMEOUT_MS,
        CLAUDE_STREAM_IDLE_TIMEOUT_MS: CLIENT_TIMEOUT_MS,
      },
      args: ["--settings", JSON.stringify({ modelPicker: { options, replaceBuiltInOptions: true } })],
    }
  },
}
