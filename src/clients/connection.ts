/** What a client needs to know about a server. */
export interface Connection {
  /** Without `/v1` or a trailing slash. */
  url: string
  model: string
  /** Absent for a provider's model that has no `context` in the configuration. */
  contextSize?: number
  needsKey: boolean
}

/** The environment variable in which the user keeps the server's API key. */
export const KEY_VARIABLE = "DRAGOMAN_API_KEY"
/** Most clients require a key, even if the server does not. */
export const DUMMY_KEY = "dragoman"
/** How long a client waits for output. On a CPU, prefill of an agent's first prompt can take half an hour. */
export const CLIENT_TIMEOUT_MS = 60 * 60_000

const MAX_OUTPUT_TOKENS = 32_000

/**
 * Divides a context window between the prompt and the answer. Clients reserve the answer's tokens in advance,
 * and their defaults would use up most of a small window.
 */
export function splitWindow(contextSize: number): { input: number; output: number } {
  const output = Math.min(MAX_OUTPUT_TOKENS, Math.ceil(contextSize / 4))
  return { input: contextSize - output, output }
}
