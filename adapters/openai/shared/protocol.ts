import type { SettingNames } from "../../internal/settings.js"
import type { SealField } from "../../seals/seals.js"

export const CHAT = "openai-chat"

/** The settings that every OpenAI-style request shares, chat or completion. */
export const SHARED_SETTINGS = {
  temperature: "temperature",
  topP: "top_p",
  seed: "seed",
  presencePenalty: "presence_penalty",
  frequencyPenalty: "frequency_penalty",
  stop: "stop",
  choices: "n",
  logitBias: "logit_bias",
  user: "user",
} satisfies SettingNames

/** Google's chat endpoint puts Gemini's signature in `extra_content`. */
export const GOOGLE_SEAL: SealField = { issuer: "google", kind: "thought" }

export const CHAT_SETTINGS = { ...SHARED_SETTINGS, cacheKey: "prompt_cache_key" } satisfies SettingNames
