import koffi from "koffi"
import type { FreeCores } from "./free-cores.js"
import type { Library } from "./library.js"
import { CONSTANTS, type Pointer } from "./structs.js"

const THREADPOOL_NEW = koffi.proto("ggml_threadpool *", ["ggml_threadpool_params *"])

/** The CPU threads of one model. They last between batches, and its contexts share them, one batch at a time. */
export class CpuThreads {
  readonly #pool: Pointer<"ggml_threadpool">
  readonly #contexts: Pointer<"llama_context">[] = []
  /** Set while a batch has the threads. */
  #batch?: Promise<unknown>
  #inUse: number

  /** Without `freeCores`, every batch gets `count` threads. */
  constructor(
    private readonly c: Library,
    readonly count: number,
    private readonly freeCores?: FreeCores,
  ) {
    // The function is in whichever of the CPU's libraries suits this processor.
    const cpu = c.ggml_backend_dev_by_type(CONSTANTS.GGML_BACKEND_DEVICE_TYPE_CPU)
    const backend = c.ggml_backend_dev_backend_reg(cpu as NonNullable<typeof cpu>)
    const create = c.ggml_backend_reg_get_proc_address(backend, "ggml_threadpool_new")
    // Between batches the threads sleep. If they polled, they would take the cores that `#adjust` leaves to others.
    this.#pool = koffi.call(create, THREADPOOL_NEW, { ...c.ggml_threadpool_params_default(count), poll: 0 })
    this.#inUse = count
  }

  attach(context: Pointer<"llama_context">): void {
    this.#contexts.push(context)
    this.c.llama_attach_threadpool(context, this.#pool, this.#pool)
    this.c.llama_set_n_threads(context, this.#inUse, this.#inUse)
  }

  /** Lends the threads to one batch. An embedding may be asked for while an answer is being written. */
  async use(evaluate: () => number | Promise<number>): Promise<number> {
    while (this.#batch) await this.#batch
    this.#adjust()
    const status = evaluate()
    const release = (): void => {
      this.#batch = undefined
      this.freeCores?.afterBatch()
    }
    if (typeof status === "number") release()
    else this.#batch = status.then(release, release)
    return status
  }

  /**
   * The threads spin while they wait for each other, hundreds of times in a batch. If one has to share its core,
   * each wait lasts one of the operating system's time slices. So a batch gets no more threads than free cores.
   */
  #adjust(): void {
    const wanted = Math.max(1, Math.min(this.count, this.freeCores?.beforeBatch() ?? this.count))
    if (wanted === this.#inUse) return
    this.#inUse = wanted
    for (const context of this.#contexts) this.c.llama_set_n_threads(context, wanted, wanted)
  }
}
