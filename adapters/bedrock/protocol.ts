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

/** The members of `additionalModelRequestFields` in which the families of models take thinking. */
export const THINKING_FIELDS = [
  "thinking",
  "reasoning_config",
  "reasoning",
  "reasoning_effort",
  "reasoningConfig",
  "output_config",
] as const

/** All those that we model. */
export const MODEL_FIELDS = ["top_k", ...THINKING_FIELDS] as const
