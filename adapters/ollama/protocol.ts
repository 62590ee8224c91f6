import type { Options } from "ollama"
import type { SettingNames } from "../internal/settings.js"

export const OLLAMA = "ollama"

/** In `options`. */
export const OPTION_NAMES = {
  maxTokens: "num_predict",
  temperature: "temperature",
  topP: "top_p",
  topK: "top_k",
  minP: "min_p",
  seed: "seed",
  presencePenalty: "presence_penalty",
  frequencyPenalty: "frequency_penalty",
  repeatPenalty: "repeat_penalty",
  repeatWindow: "repeat_last_n",
  stop: "stop",
} satisfies SettingNames<keyof Options>
