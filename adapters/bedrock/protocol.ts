import type { InferenceConfiguration } from "@aws-sdk/client-bedrock-runtime"
import type { SettingNames } from "../internal/settings.js"

export const BEDROCK = "bedrock"

/** The members of `inferenceConfig`. */
export const SETTING_NAMES = {
  maxTokens: "maxTokens",
  temperature: "temperature",
  topP: "topP",
  stop: "stopSequences",
} satisfies SettingNames<keyof InferenceConfiguration>

/** The members of `additionalModelRequestFields` that we model. */
export const MODEL_FIELDS = [
  "top_k",
  "thinking",
  "reasoning_config",
  "reasoning_effort",
  "reasoningConfig",
  "output_config",
] as const
