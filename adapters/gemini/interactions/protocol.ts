import type { Protocol } from "../../internal/extra.js"
import { GEMINI } from "../protocol.js"

export const INTERACTIONS = "gemini-interactions"

/**
 * Whether a client's protocol has its own form for the hosted tools and native parts of `protocol`. No provider is
 * asked through Interactions, so its clients share those of Gemini's `generateContent`.
 */
export function isNativeTo(client: Protocol, protocol: Protocol | undefined): boolean {
  return protocol === client || (client === INTERACTIONS && protocol === GEMINI)
}
