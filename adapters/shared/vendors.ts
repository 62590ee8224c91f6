import type { Protocol } from "../internal/extra.js"
import { lookup } from "../util/json.js"

/** The issuers that implement all of a protocol. Ollama's and Bedrock's have no imitators, and so no entry. */
const VENDORS: Record<Protocol, readonly string[]> = {
  "openai-responses": ["openai", "azure"],
  "openai-chat": ["openai", "azure"],
  anthropic: ["anthropic"],
  gemini: ["google", "vertex"],
}

/** Whether a provider is the vendor of its protocol, and not a server that imitates it. */
export function isVendorOf(protocol: Protocol, issuer: string): boolean {
  return lookup(VENDORS, protocol)?.includes(issuer) ?? true
}
