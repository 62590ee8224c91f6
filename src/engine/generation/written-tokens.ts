import type { TokenLogprob } from "../../../adapters/internal/response.js"

export interface WrittenToken {
  id: number
  logprob?: TokenLogprob
}

/**
 * The tokens of each choice that has started, by its index. The server keeps them for each answer in progress,
 * so that a new process can rebuild the state of the parser and the grammar, and continue the answer.
 */
export type WrittenTokens = Record<number, WrittenToken[]>

export function appendTokens(written: WrittenTokens, more: WrittenTokens): void {
  for (const [choice, tokens] of Object.entries(more)) {
    written[Number(choice)] ??= []
    for (const token of tokens) written[Number(choice)]?.push(token)
  }
}
