import koffi from "koffi"
import { Candidates } from "../sampling/candidates.js"
import { type Logits, SHORTLIST_SIZE } from "../sampling/logits.js"
import type { Library } from "./library.js"
import type { Pointer, Struct } from "./structs.js"
import "./structs.js"

type Tensor = Pointer<"ggml_tensor">
type GraphContext = Pointer<"ggml_context">
type Graph = Pointer<"ggml_cgraph">

const BACKEND_INIT = koffi.pointer(koffi.proto("bool", ["void *", "void *", "uint32_t"]))
const BACKEND_RESET = koffi.pointer(koffi.proto("void", ["void *"]))
const BACKEND_APPLY = koffi.pointer(koffi.proto("void", ["void *", "void *", "void *", "void *"]))
const POINTER = koffi.type("void *")
const OFFSETS = {
  logits: koffi.offsetof("llama_sampler_data", "logits"),
  viewed: koffi.offsetof("ggml_tensor", "view_src"),
  firstSource: koffi.offsetof("ggml_tensor", "src"),
}

function tensorAt(struct: Pointer, offset: number): Tensor | null {
  return koffi.decode(struct, offset, POINTER)
}

/**
 * Finds the likeliest tokens of every row on the GPU, so that a step copies a few hundred bytes a row to the CPU
 * and not a megabyte.
 *
 * llama.cpp's own top-k sampler runs once for each row, and then gives no access to the whole row. So this is a
 * sampler of our own, which adds a single top-k over all rows to the graph. The whole rows stay on the GPU, from
 * where one is fetched if its shortlist does not settle the token.
 *
 * llama.cpp calls back into JavaScript while it builds a graph, so batches must be started on the main thread.
 */
export class GpuShortlists {
  readonly #size: number
  readonly #methods: Pointer<"llama_sampler_i"> = koffi.alloc("llama_sampler_i", 1)
  /** The tensors of the graph that was built last, which is the one that ran last. */
  #tensors?: { all: Tensor; tokens: Tensor; logits: Tensor }
  readonly #wholeRow: Float32Array
  /** The last batch's shortlists, one after another. */
  #fetched = new Candidates(new Int32Array(), new Float32Array())

  constructor(
    private readonly c: Library,
    private readonly vocabularySize: number,
  ) {
    this.#size = Math.min(SHORTLIST_SIZE, vocabularySize)
    this.#wholeRow = new Float32Array(vocabularySize)
    const forgetGraph = (): void => {
      this.#tensors = undefined
    }
    const onRow = (_: Pointer, context: GraphContext, graph: Graph, row: Pointer): void => {
      if (!this.#tensors) this.#extend(context, graph, row)
      // With no result, llama.cpp copies nothing of this row to the CPU.
      koffi.encode(row, OFFSETS.logits, POINTER, null)
    }
    koffi.encode(this.#methods, "llama_sampler_i", {
      backend_init: koffi.register(() => true, BACKEND_INIT),
      backend_reset: koffi.register(forgetGraph, BACKEND_RESET),
      backend_apply: koffi.register(onRow, BACKEND_APPLY),
    })
  }

  /** What a context with this many sequences must be created with. */
  contextParams(sequences: number): Pick<Struct<"llama_context_params">, "samplers" | "n_samplers"> {
    const { c } = this
    const configs = Array.from({ length: sequences }, (_, seq_id) => {
      const sampler = c.llama_sampler_chain_init({ no_perf: true })
      c.llama_sampler_chain_add(sampler, c.llama_sampler_init(this.#methods, null))
      return { seq_id, sampler }
    })
    const samplers: Pointer = koffi.alloc("llama_sampler_seq_config", sequences)
    koffi.encode(samplers, "llama_sampler_seq_config", configs, sequences)
    return { samplers, n_samplers: sequences }
  }

  /** The rows of the last batch, which must have been evaluated as one graph. */
  read(rowCount: number): Logits[] {
    const { c } = this
    const tensors = this.#tensors
    if (!tensors || c.ggml_nrows(tensors.all) !== rowCount) throw new Error("llama.cpp has split a batch")
    const size = this.#size
    const count = rowCount * size
    if (this.#fetched.length < count)
      this.#fetched = new Candidates(new Int32Array(count), new Float32Array(count))
    const { tokens, logits } = this.#fetched
    c.ggml_backend_tensor_get(tensors.tokens, tokens, 0, count * tokens.BYTES_PER_ELEMENT)
    c.ggml_backend_tensor_get(tensors.logits, logits, 0, count * logits.BYTES_PER_ELEMENT)
    return Array.from({ length: rowCount }, (_, row) => {
      const [start, end] = [row * size, (row + 1) * size]
      return {
        shortlist: () => new Candidates(tokens.slice(start, end), logits.slice(start, end)),
        all: () => {
          const { byteLength } = this.#wholeRow
          c.ggml_backend_tensor_get(tensors.all, this.#wholeRow, row * byteLength, byteLength)
          return this.#wholeRow
        },
      }
    })
  }

  /** `row` is a `llama_sampler_data`. Its logits are a view of a padded copy of all the batch's logits. */
  #extend(context: GraphContext, graph: Graph, row: Pointer): void {
    const { c } = this
    const view = tensorAt(row, OFFSETS.logits)
    const padded = view && tensorAt(view, OFFSETS.viewed)
    const all = padded && tensorAt(padded, OFFSETS.firstSource)
    // llama.cpp first tries a sampler on a bare tensor, to count its nodes.
    if (!all) return
    const tokens = c.ggml_top_k(context, all, this.#size)
    const singleLogits = c.ggml_reshape_3d(context, all, 1, this.vocabularySize, c.ggml_nrows(all))
    const logits = c.ggml_get_rows(context, singleLogits, tokens)
    c.ggml_set_output(tokens)
    c.ggml_set_output(logits)
    c.ggml_build_forward_expand(graph, logits)
    this.#tensors = { all, tokens, logits }
  }
}
