const MAX_OUTPUT_TOKENS = 32_000

/**
 * Divides a context window between the prompt and the answer. Clients reserve the answer's tokens in advance,
 * and their defaults would use up most of a small window.
 */
export function splitWindow(contextSize: number): { input: number; output: number } {
  const output = Math.min(MAX_OUTPUT_TOKENS, Math.ceil(contextSize / 4))
  return { input: contextSize - output, output }
}
