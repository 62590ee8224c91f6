import type { SettingNames } from "../internal/settings.js"
import type { SealField } from "../seals/seals.js"

export const GEMINI = "gemini"

export const THOUGHT: SealField = { issuer: "google", kind: "thought" }

/** What Google documents as the signature of a call that Gemini did not write. */
export const UNSIGNED = "skip_thought_signature_validator"

/** In `generationConfig`. */
export const SETTING_NAMES = {
  maxTokens: "maxOutputTokens",
  temperature: "temperature",
  topP: "topP",
  topK: "topK",
  seed: "seed",
  presencePenalty: "presencePenalty",
  frequencyPenalty: "frequencyPenalty",
  stop: "stopSequences",
  choices: "candidateCount",
} satisfies SettingNames

/** A model's name cannot lead the request to any other path. */
export function modelPath(model: string, method: string): string {
  return `/v1beta/models/${encodeURIComponent(model.replace(/^models\//, "").toWellFormed())}:${method}`
}
