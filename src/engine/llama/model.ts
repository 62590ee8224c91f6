import { forgetLoggedErrors, llamaFailure } from "./failures.js"
import { inBackground, type Library } from "./library.js"
import { CONSTANTS, type Pointer, type Struct } from "./structs.js"
import { Tokenizer } from "./tokenizer.js"

export type ModelParams = Partial<Struct<"llama_model_params">>

/** A GGUF that llama.cpp has loaded. Unless it is a dry load, it stays until the process ends. */
export class Model {
  readonly tokenizer: Tokenizer
  /** The length of an embedding, and of a hidden state. */
  readonly width: number

  private constructor(
    readonly c: Library,
    readonly pointer: Pointer<"llama_model">,
  ) {
    this.tokenizer = new Tokenizer(c, c.llama_model_get_vocab(pointer))
    this.width = c.llama_model_n_embd_out(pointer)
  }

  /** Fills in the defaults. */
  static params(c: Library, params: ModelParams): Struct<"llama_model_params"> {
    return { ...c.llama_model_default_params(), lazy_mode: CONSTANTS.LLAMA_LAZY_MODE_OFF, ...params }
  }

  static async load(c: Library, path: string, params: ModelParams): Promise<Model> {
    forgetLoggedErrors()
    const pointer = await inBackground(c.llama_model_load_from_file, path, Model.params(c, params))
    // Weights are loaded only after a dry load has accepted the file, which leaves memory as the cause of a failure.
    const outOfMemory = !params.no_alloc && !params.vocab_only
    if (!pointer) throw await llamaFailure("Failed to load model", { outOfMemory })
    return new Model(c, pointer)
  }

  /** How many scores a reranker gives. */
  get scoreCount(): number {
    return this.c.llama_model_n_cls_out(this.pointer)
  }

  /** Whether every layer keeps a running state, and none a KV cache. */
  get isRecurrent(): boolean {
    return this.c.llama_model_is_recurrent(this.pointer)
  }

  get isHybrid(): boolean {
    return this.c.llama_model_is_hybrid(this.pointer)
  }

  /** The size of its sliding window, or 0 if it has none. */
  get slidingWindow(): number {
    return this.c.llama_model_n_swa(this.pointer)
  }
}
