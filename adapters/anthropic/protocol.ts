import type { SettingNames } from "../internal/settings.js"
import type { SealField } from "../seals/seals.js"
import type { WireRequest } from "../wire.js"
import type { RequestBody } from "./types.js"

export const ANTHROPIC = "anthropic"
export const VENDOR = "anthropic"

export const SIGNATURE: SealField = { issuer: VENDOR, kind: "signature" }
export const REDACTED: SealField = { issuer: VENDOR, kind: "redacted" }

export const SETTING_NAMES = {
  temperature: "temperature",
  topP: "top_p",
  topK: "top_k",
  stop: "stop_sequences",
} satisfies SettingNames<keyof RequestBody>

export const VERSION_HEADER = { "anthropic-version": "2023-06-01" }

/** Tells Anthropic's clients from OpenAI's, whose paths for models and files are the same. */
export function isAnthropicClient(wire: WireRequest): boolean {
  return Boolean(wire.header?.("anthropic-version"))
}
