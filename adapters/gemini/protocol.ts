import type { SettingNames } from "../internal/settings.js"
import type { SealField } from "../seals/seals.js"
import type { WireRequest } from "../wire.js"
import type { GenerationConfig } from "./types.js"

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
} satisfies SettingNames<keyof GenerationConfig>

/** Gemini writes a model as `models/NAME`, and users write it with or without that prefix. */
export function bareName(model: string): string {
  return model.replace(/^models\//, "")
}

export function resourceName(model: string): string {
  return `models/${bareName(model)}`
}

/** The name is escaped, so that it cannot send the request to another path. */
export function modelPath(model: string, method: string): string {
  return `/v1beta/models/${encodeURIComponent(bareName(model).toWellFormed())}:${method}`
}

/** The first segments of the paths that clients use. */
export const VERSIONS = ["v1beta", "v1alpha", "v1"]

/** A route's condition that tells Gemini's clients from OpenAI's, whose models and files are under /v1 too. */
export function whenGeminiClient(version: string): (wire: WireRequest) => boolean {
  return (wire) => version !== "v1" || Boolean(wire.header?.("x-goog-api-key"))
}
