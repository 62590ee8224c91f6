import { invalid } from "../../../adapters/internal/errors.js"

/** The spelling of a model's special tokens. */
export interface SpecialTokens {
  /** Tokens such as `<|im_start|>`, which the tokenizer finds only when it is asked to. */
  readonly control: readonly string[]
  /** Tokens such as `<tool_call>`, which the tokenizer finds in any text. */
  readonly userDefined: readonly string[]
}

/** A rendered prompt's tokens, and a way from a place in its text to a place in them. */
export interface PromptTokens {
  tokens: number[]
  /** How many tokens lie before the last control token at or before this offset. */
  tokensBefore(offset: number): number
}

/** A model's tokenizer. */
export interface Vocabulary extends SpecialTokens {
  readonly size: number
  /** The spelling of each control token, by id. */
  readonly controlText: ReadonlyMap<number, string>
  /** The tokens that end generation. */
  readonly endTokens: ReadonlySet<number>
  /** The fill-in-the-middle tokens, if the model has all three. */
  readonly infill?: { prefix: number; suffix: number; middle: number }
  /** The id of the control or user-defined token that has this spelling. */
  specialToken(text: string): number | undefined
  /** With `special` off, text that spells a control token stays text. */
  encode(text: string, special: boolean): number[]
  /** Encodes what a chat template rendered, which has breaks in it (see escape.ts). It adds the BOS token, unless told not to. */
  encodePrompt(text: string, addsBos?: boolean): PromptTokens
  /** `before` holds the preceding tokens, which decide on a leading space. An unknown id aborts the process. */
  decode(tokens: readonly number[], before?: readonly number[]): string
  /** The tokens with the BOS token in front, if the model wants one and they lack it. */
  withBos(tokens: number[]): number[]
}

/** Refuses a client's token ids unless all are in the vocabulary. */
export function checkTokens(tokens: readonly number[], vocabulary: Vocabulary, param: string): void {
  const unknown = tokens.find((token) => !Number.isInteger(token) || token < 0 || token >= vocabulary.size)
  if (unknown !== undefined)
    throw invalid(param, `${unknown} is no token of this model, which has ${vocabulary.size}`)
}
