import type { SettingNames } from "../../internal/settings.js"
import type { SealField } from "../../seals/seals.js"
import type { RequestBody } from "./types.js"

export const RESPONSES = "openai-responses"

export const ENCRYPTED: SealField = { issuer: "openai", kind: "encrypted" }

export const SETTING_NAMES = {
  maxTokens: "max_output_tokens",
  temperature: "temperature",
  topP: "top_p",
  user: "user",
  cacheKey: "prompt_cache_key",
} satisfies SettingNames<keyof RequestBody>

/** The settings that a client may send. The penalties are in the Open Responses specification, and not in OpenAI's API. */
export const CLIENT_SETTINGS = {
  ...SETTING_NAMES,
  presencePenalty: "presence_penalty",
  frequencyPenalty: "frequency_penalty",
} satisfies SettingNames<keyof RequestBody>

export const LOGPROBS_INCLUDE = "message.output_text.logprobs"
