import type { ChatCompletionCreateParams } from "openai/resources/chat/completions"
import type { SettingNames } from "../../internal/settings.js"

/** Chat's name. It also tags the extras of what is read with shared code: completions, usage and embeddings. */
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
} satisfies SettingNames<keyof ChatCompletionCreateParams>
