import type { Protocol } from "../../internal/extra.js"
import { GEMINI } from "../protocol.js"

export const INTERACTIONS = "gemini-interactions"

/**
 * The protocol in whose form a client's hosted tools, native parts and extras travel. No provider is asked through
 * Interactions, so its clients share those of Gemini's `generateContent`.
 */
export function nativeProtocolOf(client: Protocol): Protocol {
  return client === INTERACTIONS ? GEMINI : client
}

export function isNativeTo(client: Protocol, protocol: Protocol | undefined): boolean {
  return protocol === client || protocol === nativeProtocolOf(client)
}
