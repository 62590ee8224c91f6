import koffi from "koffi"
import { invalid } from "../../../adapters/internal/errors.js"
import "./structs.js"
import type { Pointer } from "./structs.js"
import type { Tokenizer } from "./tokenizer.js"

/** A `llama_token_data` is this many 32-bit words: the id, the logit and the probability. */
const WORDS = koffi.sizeof("llama_token_data") / 4

const LONG_LIST = 16_384
/** A rule that names a token by its id, and not by its text. */
const TOKEN_RULE = /<\[\d+\]>/

/** A grammar in llama.cpp, and the position reached in it. */
export class NativeGrammar {
  readonly #sampler: Pointer<"llama_sampler">

  /** A grammar comes from the request, so if llama.cpp refuses it, that is the client's error, and causes no fallback. */
  constructor(
    private readonly tokenizer: Tokenizer,
    private readonly gbnf: string,
  ) {
    const sampler = tokenizer.c.llama_sampler_init_grammar(tokenizer.pointer, gbnf, "root")
    if (!sampler) throw invalid("grammar", "llama.cpp refuses it, as it does a rule that starts with itself")
    this.#sampler = sampler
  }

  /** For each of these tokens, 1 if it may come next, and else 0. */
  allows(tokens: Int32Array): Uint8Array {
    if (tokens.length < LONG_LIST || TOKEN_RULE.test(this.gbnf)) return this.#tryAll(tokens)
    // If the grammar refuses a token's first character or two (its stem), it refuses the token. So a few thousand stems
    // rule out most tokens.
    const { stems, stemOf } = this.tokenizer.stems()
    const isStemAllowed = this.#tryAll(stems)
    const open: number[] = []
    for (let at = 0; at < tokens.length; at++) {
      const stem = stemOf[tokens[at] as number] as number
      if (stem < 0 || isStemAllowed[stem] === 1) open.push(at)
    }
    const verdicts = this.#tryAll(new Int32Array(open).map((at) => tokens[at] as number))
    const allowed = new Uint8Array(tokens.length)
    for (let index = 0; index < open.length; index++)
      allowed[open[index] as number] = verdicts[index] as number
    return allowed
  }

  #tryAll(tokens: Int32Array): Uint8Array {
    const data = new Int32Array(tokens.length * WORDS)
    for (let at = 0; at < tokens.length; at++) data[at * WORDS] = tokens[at] as number
    const candidates = { data, size: tokens.length, selected: -1, sorted: false }
    this.tokenizer.c.llama_sampler_apply(this.#sampler, candidates)
    // The logit of a refused token goes from 0 to minus infinity.
    const allowed = new Uint8Array(tokens.length)
    for (let at = 0; at < tokens.length; at++) if (data[at * WORDS + 1] === 0) allowed[at] = 1
    return allowed
  }

  /** Moves past a token. One that is not allowed aborts the process. */
  accept(token: number): void {
    this.tokenizer.c.llama_sampler_accept(this.#sampler, token)
  }

  dispose(): void {
    this.tokenizer.c.llama_sampler_free(this.#sampler)
  }
}
