import koffi from "koffi"
import { forgetLoggedErrors, llamaFailure } from "./failures.js"
import { fn } from "./functions.js"
import { type Bound, bindLibrary, inBackground, type Library } from "./library.js"
import { Model, type ModelParams } from "./model.js"
import { nativeList, nativeSplit, type Placement, readOverrides } from "./placement.js"
import type { Runtime } from "./runtime.js"
import type { Pointer, Struct } from "./structs.js"

// llama.cpp's fitter, from its common/fit.h. It works on dry loads, which lay out a model and allocate nothing.
// A test compares these declarations with the headers, and with every platform's package.

type Context = Pointer<"llama_context">
type Vector = { begin: bigint; end: bigint }
export type ContextParams = Partial<Struct<"llama_context_params">>

export function breakdownRow(platform: NodeJS.Platform): Record<string, string> {
  // A `std::string` has 24 bytes in Apple's C++ library, and 32 in GNU's and Microsoft's.
  const text = platform === "darwin" ? "uint64_t [3]" : "uint64_t [4]"
  const device = { kind: "int", name: text, description: text, total: "int64_t", free: "int64_t" }
  return { ...device, model: "size_t", context: "size_t", compute: "size_t" }
}

const STRUCTS = {
  std_vector: { begin: "void *", end: "void *", limit: "void *" },
  common_memory_breakdown_row: breakdownRow(process.platform),
  llama_model_kv_override: { tag: "int", key: "char [128]", val_i64: "int64_t", rest: "char [120]" },
}
for (const [name, members] of Object.entries(STRUCTS)) koffi.struct(name, members)

export const FITTER_CONSTANTS = {
  COMMON_PARAMS_FIT_STATUS_SUCCESS: 0,
  "common_memory_breakdown_row::DEVICE": 0,
  LLAMA_KV_OVERRIDE_TYPE_INT: 0,
  LLAMA_KV_OVERRIDE_TYPE_STR: 3,
  GGML_LOG_LEVEL_ERROR: 4,
}

const ROWS_SYMBOL = {
  itanium: "_Z28common_memory_breakdown_rowsPK13llama_context",
  msvc: "?common_memory_breakdown_rows@@YA?AV?$vector@Ucommon_memory_breakdown_row@@V?$allocator@Ucommon_memory_breakdown_row@@@std@@@std@@PEBUllama_context@@@Z",
}

export const FITTER_FUNCTIONS = {
  "llama-common": {
    common_fit_params: fn<
      (
        path: string,
        model: Pointer,
        context: Pointer,
        split: Pointer,
        overrides: Pointer,
        margins: Pointer,
        leastContext: number,
        extraModel: null,
        logLevel: number,
      ) => number
    >(
      "int(const char *, llama_model_params *, llama_context_params *, float *, llama_model_tensor_buft_override *, size_t *, uint32_t, void *, int)",
      {
        itanium:
          "_Z17common_fit_paramsPKcP18llama_model_paramsP20llama_context_paramsPfP32llama_model_tensor_buft_overridePmjPK22common_fit_extra_model14ggml_log_level",
        msvc: "?common_fit_params@@YA?AW4common_params_fit_status@@PEBDPEAUllama_model_params@@PEAUllama_context_params@@PEAMPEAUllama_model_tensor_buft_override@@PEA_KIPEBUcommon_fit_extra_model@@W4ggml_log_level@@@Z",
      },
    ),
    common_memory_breakdown_rows: fn<(context: Context) => Vector>(
      "std_vector(llama_context *)",
      ROWS_SYMBOL,
    ),
    // The same function on Windows, which passes the address for a C++ object's result as the first argument.
    windowsBreakdownRows: fn<(result: Pointer, context: Context) => void>(
      "void(std_vector *, llama_context *)",
      ROWS_SYMBOL,
    ),
  },
  llama: {
    llama_free: fn<(context: Context) => void>("void(llama_context *)"),
    llama_model_free: fn<(model: Pointer<"llama_model">) => void>("void(llama_model *)"),
    llama_max_tensor_buft_overrides: fn<() => number>("size_t()"),
  },
}

/** What a context and its model take of one device, in bytes: weights, KV cache and states, and working memory. */
export type Breakdown = Record<"model" | "context" | "compute", number>

/** Params that load a vocabulary as that many blank tokens. Building a large one is most of a dry load's time. */
export function blankVocabulary(architecture: string, size: number): ModelParams {
  const none = Buffer.from("none\0\0\0\0").readBigInt64LE()
  const overrides = [
    { tag: FITTER_CONSTANTS.LLAMA_KV_OVERRIDE_TYPE_STR, key: "tokenizer.ggml.model", val_i64: none },
    { tag: FITTER_CONSTANTS.LLAMA_KV_OVERRIDE_TYPE_INT, key: `${architecture}.vocab_size`, val_i64: size },
  ]
  return { kv_overrides: nativeList("llama_model_kv_override", overrides) }
}

export class Fitter {
  readonly #c: Library & Bound<(typeof FITTER_FUNCTIONS)["llama-common"] & typeof FITTER_FUNCTIONS.llama>

  constructor({ c, folder }: Runtime) {
    this.#c = {
      ...c,
      ...bindLibrary(folder, "llama-common", FITTER_FUNCTIONS["llama-common"]),
      ...bindLibrary(folder, "llama", FITTER_FUNCTIONS.llama),
    }
  }

  freeModel({ pointer }: Model): void {
    this.#c.llama_model_free(pointer)
  }

  /** Gives `use` a context of a dry model, and frees it afterwards. */
  async withContext<Result>(
    { pointer }: Model,
    params: ContextParams,
    use: (context: Context) => Result | Promise<Result>,
  ): Promise<Result> {
    const c = this.#c
    forgetLoggedErrors()
    const context = c.llama_init_from_model(pointer, { ...c.llama_context_default_params(), ...params })
    if (!context) throw await llamaFailure("Failed to create context")
    try {
      return await use(context)
    } finally {
      c.llama_free(context)
    }
  }

  /** One breakdown for each of the model's GPUs, and several for the main memory. */
  breakdown(context: Context): { gpus: Breakdown[]; ram: Breakdown[] } {
    const { begin, end } = this.#rowsOf(context)
    const count = Number(end - begin) / koffi.sizeof("common_memory_breakdown_row")
    const rows: (Breakdown & { kind: number })[] = koffi.decode(begin, "common_memory_breakdown_row", count)
    const gpus = rows.filter(({ kind }) => kind === FITTER_CONSTANTS["common_memory_breakdown_row::DEVICE"])
    return { gpus, ram: rows.slice(gpus.length) }
  }

  /**
   * Moves a mixture's experts to the CPU, and then whole layers, until the model and one context leave a margin of
   * each GPU's free memory. Undefined if they do so as they are.
   */
  async fit(
    path: string,
    params: { model: ModelParams; context: ContextParams },
    margins: number[],
  ): Promise<Placement | undefined> {
    const c = this.#c
    const model = nativeList("llama_model_params", [Model.params(c, params.model)])
    const context = { ...c.llama_context_default_params(), ...params.context }
    const split = nativeSplit([])
    const overrides: Pointer = koffi.alloc(
      "llama_model_tensor_buft_override",
      c.llama_max_tensor_buft_overrides(),
    )
    forgetLoggedErrors()
    const status = await inBackground(
      c.common_fit_params,
      path,
      model,
      nativeList("llama_context_params", [context]),
      split,
      overrides,
      // The fitter reads these as signed, so a negative one counts memory that is in use as free.
      nativeList("int64_t", margins),
      context.n_ctx,
      null,
      FITTER_CONSTANTS.GGML_LOG_LEVEL_ERROR,
    )
    if (status !== FITTER_CONSTANTS.COMMON_PARAMS_FIT_STATUS_SUCCESS)
      throw await llamaFailure("llama.cpp cannot fit the model to the GPU")
    const gpuLayers: number = koffi.decode(model, "llama_model_params").n_gpu_layers
    if (gpuLayers < 0) return undefined
    return {
      gpuLayers,
      split: [...koffi.decode(split, "float", margins.length)],
      overrides: readOverrides(overrides),
    }
  }

  /** The vector's few hundred bytes are never freed, since its destructor is not exported. */
  #rowsOf(context: Context): Vector {
    if (process.platform !== "win32") return this.#c.common_memory_breakdown_rows(context)
    const result: Pointer = koffi.alloc("std_vector", 1)
    this.#c.windowsBreakdownRows(result, context)
    return koffi.decode(result, "std_vector")
  }
}
