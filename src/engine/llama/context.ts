import type { BatchEntry } from "../runner.js"
import { hostLogits, type Logits } from "../sampling/logits.js"
import { forgetLoggedErrors, llamaFailure } from "./failures.js"
import { FloatViews, floatsAt } from "./float-views.js"
import { inBackground, type Library } from "./library.js"
import { SequenceMemory } from "./memory.js"
import type { Model } from "./model.js"
import { GpuShortlists } from "./shortlist.js"
import { CONSTANTS, type Pointer, type Struct } from "./structs.js"
import type { CpuThreads } from "./threads.js"

/** A short batch, as in decoding, is waited for on the main thread, since a hand-over to a worker thread would slow it. */
function isShort(batch: readonly BatchEntry[]): boolean {
  return batch.every(({ tokens }) => tokens.length <= 32)
}

export interface ContextEntry extends BatchEntry {
  /** For draft layers: for each token, the hidden state of the token before it. */
  hiddenStates?: readonly Float32Array[]
}

export interface ContextOptions {
  params: Partial<Struct<"llama_context_params">>
  threads: CpuThreads
  /** Set where the whole model is on a GPU. */
  shortlistsOnGpu?: boolean
}

/** The status of a batch whose graph could not be allocated. */
const ALLOCATION_FAILED = -2

/** One of llama.cpp's contexts. Its callers make one call at a time, and wait for it to finish. */
export class Context {
  readonly memory: SequenceMemory
  readonly #c: Library
  readonly #batch: Pointer<"llama_batch_ext">
  readonly #outputs = new FloatViews()
  /** Models with several dimensions of position read four numbers. */
  readonly #position = new Int32Array(4)

  private constructor(
    readonly model: Model,
    readonly pointer: Pointer<"llama_context">,
    private readonly threads: CpuThreads,
    private readonly shortlists: GpuShortlists | undefined,
  ) {
    this.#c = model.c
    this.#batch = model.c.llama_batch_ext_init(pointer)
    this.memory = new SequenceMemory(model.c, pointer)
    threads.attach(pointer)
  }

  static async create(model: Model, { params, threads, shortlistsOnGpu }: ContextOptions): Promise<Context> {
    const { c } = model
    const shortlists = shortlistsOnGpu ? new GpuShortlists(c, model.tokenizer.size) : undefined
    const allParams = {
      ...c.llama_context_default_params(),
      no_perf: true,
      swa_full: false,
      ...params,
      // A batch is never cut into smaller ones for its size.
      n_ubatch: params.n_batch ?? 0,
      ...shortlists?.contextParams(params.n_seq_max ?? 1),
    }
    forgetLoggedErrors()
    const pointer = shortlists
      ? c.llama_init_from_model(model.pointer, allParams)
      : await inBackground(c.llama_init_from_model, model.pointer, allParams)
    // The plan has created a dry context for this model, so what a real one lacks is memory.
    if (!pointer) throw await llamaFailure("Failed to create context", { outOfMemory: true })
    return new Context(model, pointer, threads, shortlists)
  }

  /** How many tokens its KV cache holds, of all sequences together. */
  get capacity(): number {
    return this.#c.llama_n_ctx(this.pointer)
  }

  /** If so, `start` returns while its batch is still being evaluated. */
  get isAllOnGpu(): boolean {
    return this.shortlists !== undefined
  }

  get batchSize(): number {
    return this.#c.llama_n_batch(this.pointer)
  }

  /** How many earlier copies of a recurrent state it keeps. It is 0 where the architecture cannot keep any. */
  get snapshots(): number {
    return this.#c.llama_n_rs_seq(this.pointer)
  }

  /** Evaluates a batch, and returns each entry's rows of logits. They are valid until the next batch. */
  async decode(batch: readonly ContextEntry[]): Promise<Logits[][]> {
    await this.start(batch)
    return this.finish(batch)
  }

  /** Waits for the batch that was started last, and returns what `decode` does. */
  async finish(batch: readonly ContextEntry[]): Promise<Logits[][]> {
    if (isShort(batch)) this.#c.llama_synchronize(this.pointer)
    else await inBackground(this.#c.llama_synchronize, this.pointer)
    const rows = this.#rowsOf(batch)
    return batch.map(({ outputs }) => rows.splice(0, outputs))
  }

  /** Starts a batch. On a GPU it is still being evaluated when this resolves, and later calls queue behind it. */
  async start(batch: readonly ContextEntry[]): Promise<void> {
    const c = this.#c
    forgetLoggedErrors()
    if (!this.#fill(batch)) throw await llamaFailure("llama.cpp refuses a batch")
    const call = [this.pointer, CONSTANTS.LLAMA_PROCESS_TYPE_DECODE, this.#batch] as const
    const status = await this.threads.use(() =>
      this.isAllOnGpu || isShort(batch) ? c.llama_process(...call) : inBackground(c.llama_process, ...call),
    )
    if (status === 0) return
    const outOfMemory = status === ALLOCATION_FAILED
    throw await llamaFailure(`llama.cpp failed to evaluate a batch (status ${status})`, { outOfMemory })
  }

  /** Has later batches keep the last layer's hidden states, which draft layers read. A change rebuilds the graphs. */
  keepHiddenStates(which: "none" | "outputs" | "all"): void {
    this.#c.llama_set_embeddings_nextn(this.pointer, which !== "none", which === "outputs")
  }

  /** The first `count` hidden states that the last batch kept, one after another. Valid until the next batch. */
  hiddenStates(count: number): Float32Array {
    return this.#outputs.at(this.#c.llama_get_embeddings_nextn(this.pointer), count * this.model.width)
  }

  /** The last batch's pooled output or, if the model does not pool, that of its last token. */
  async embedding(length: number): Promise<Float32Array> {
    await inBackground(this.#c.llama_synchronize, this.pointer)
    const pooled = this.#c.llama_get_embeddings_seq(this.pointer, 0)
    return floatsAt(pooled ?? this.#c.llama_get_embeddings_ith(this.pointer, -1), length)
  }

  /** False if llama.cpp refuses a token, or the batch is full. */
  #fill(entries: readonly ContextEntry[]): boolean {
    const c = this.#c
    const batch = this.#batch
    c.llama_batch_ext_clear(batch)
    for (const { sequenceId, position, tokens, outputs, hiddenStates } of entries) {
      for (const [at, token] of tokens.entries()) {
        const index = c.llama_batch_ext_add_token(batch, sequenceId, token)
        if (index < 0) return false
        c.llama_batch_ext_set_pos(batch, index, this.#position.fill(position + at))
        if (at >= tokens.length - outputs) c.llama_batch_ext_set_output_logits(batch, index, true)
        const data = hiddenStates?.[at]
        if (data && !c.llama_batch_ext_set_embd_state(batch, index, { data, n_rows: 1, n_embd: data.length }))
          return false
      }
    }
    return true
  }

  #rowsOf(batch: readonly ContextEntry[]): Logits[] {
    const indexes: number[] = []
    let end = 0
    for (const { tokens, outputs } of batch) {
      end += tokens.length
      for (let index = end - outputs; index < end; index++) indexes.push(index)
    }
    if (indexes.length === 0) return []
    if (this.shortlists) return this.shortlists.read(indexes.length)
    const { size } = this.model.tokenizer
    return indexes.map((index) =>
      hostLogits(this.#outputs.at(this.#c.llama_get_logits_ith(this.pointer, index), size)),
    )
  }
}
