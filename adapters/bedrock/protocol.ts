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
