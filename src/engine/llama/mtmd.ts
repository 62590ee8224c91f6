import koffi from "koffi"
import { fn } from "./functions.js"
import { type Bound, bindLibrary } from "./library.js"
import type { Pointer } from "./structs.js"

// The C interface of `mtmd`, llama.cpp's library for images. A test compares it with its headers.

export type MtmdContext = Pointer<"mtmd_context">
export type Bitmap = Pointer<"mtmd_bitmap">
export type Chunk = Pointer<"mtmd_input_chunk">
export type Chunks = Pointer<"mtmd_input_chunks">

export const MTMD_STRUCTS = {
  mtmd_context_params: {
    use_gpu: "bool",
    device: "void *",
    print_timings: "bool",
    n_threads: "int",
    image_marker: "void *",
    media_marker: "void *",
    flash_attn_type: "int",
    warmup: "bool",
    image_min_tokens: "int",
    image_max_tokens: "int",
    cb_eval: "void *",
    cb_eval_user_data: "void *",
    batch_max_tokens: "int32_t",
    progress_callback: "void *",
    progress_callback_user_data: "void *",
  },
  mtmd_input_text: { text: "void *", text_len: "size_t", add_special: "bool", parse_special: "bool" },
  mtmd_helper_video_init_params: {
    fps_target: "float",
    ffmpeg_bin_dir: "void *",
    timestamp_interval_ms: "int64_t",
    no_soundtrack: "bool",
  },
  mtmd_helper_init_opt: { video_params: "mtmd_helper_video_init_params" },
  mtmd_helper_bitmap_wrapper: { bitmap: "mtmd_bitmap *", video_ctx: "void *" },
}

export const MTMD_CONSTANTS = { MTMD_INPUT_CHUNK_TYPE_TEXT: 0 }

for (const name of ["mtmd_context", "mtmd_bitmap", "mtmd_input_chunk", "mtmd_input_chunks"])
  koffi.opaque(name)
for (const [name, members] of Object.entries(MTMD_STRUCTS)) koffi.struct(name, members)

type Members<Name extends keyof typeof MTMD_STRUCTS> = Record<keyof (typeof MTMD_STRUCTS)[Name], unknown>
type ReadOptions = { video_params: Members<"mtmd_helper_video_init_params"> }

const ofBitmap = fn<(bitmap: Bitmap) => number>("uint32_t(mtmd_bitmap *)")

export const MTMD_FUNCTIONS = {
  mtmd_helper_log_set: fn<(callback: bigint, state: bigint) => void>("void(void *, void *)"),
  mtmd_context_params_default: fn<() => Members<"mtmd_context_params">>("mtmd_context_params()"),
  mtmd_init_from_file: fn<
    (
      path: string,
      model: Pointer<"llama_model">,
      params: Members<"mtmd_context_params">,
    ) => MtmdContext | null
  >("mtmd_context *(const char *, llama_model *, mtmd_context_params)"),
  mtmd_free: fn<(context: MtmdContext) => void>("void(mtmd_context *)"),
  mtmd_support_vision: fn<(context: MtmdContext) => boolean>("bool(mtmd_context *)"),
  mtmd_decode_use_non_causal: fn<(context: MtmdContext, chunk: null) => boolean>(
    "bool(mtmd_context *, mtmd_input_chunk *)",
  ),
  mtmd_default_marker: fn<() => string>("const char *()"),
  mtmd_bitmap_init: fn<(width: number, height: number, pixels: null) => Bitmap>(
    "mtmd_bitmap *(uint32_t, uint32_t, void *)",
  ),
  mtmd_helper_init_opt_default: fn<() => ReadOptions>("mtmd_helper_init_opt()"),
  mtmd_helper_bitmap_init_from_buf: fn<
    (
      context: MtmdContext,
      file: Uint8Array,
      bytes: number,
      sizeOnly: boolean,
      options: ReadOptions,
    ) => { bitmap: Bitmap | null }
  >("mtmd_helper_bitmap_wrapper(mtmd_context *, void *, size_t, bool, mtmd_helper_init_opt)"),
  mtmd_bitmap_get_nx: ofBitmap,
  mtmd_bitmap_get_ny: ofBitmap,
  mtmd_bitmap_free: fn<(bitmap: Bitmap) => void>("void(mtmd_bitmap *)"),
  mtmd_input_chunks_init: fn<() => Chunks>("mtmd_input_chunks *()"),
  mtmd_input_chunks_size: fn<(chunks: Chunks) => number>("size_t(mtmd_input_chunks *)"),
  mtmd_input_chunks_get: fn<(chunks: Chunks, index: number) => Chunk>(
    "mtmd_input_chunk *(mtmd_input_chunks *, size_t)",
  ),
  mtmd_input_chunks_free: fn<(chunks: Chunks) => void>("void(mtmd_input_chunks *)"),
  mtmd_input_chunk_get_type: fn<(chunk: Chunk) => number>("int(mtmd_input_chunk *)"),
  mtmd_input_chunk_get_n_tokens: fn<(chunk: Chunk) => number>("size_t(mtmd_input_chunk *)"),
  mtmd_input_chunk_get_n_pos: fn<(chunk: Chunk) => number>("int32_t(mtmd_input_chunk *)"),
  mtmd_input_chunk_get_tokens_text: fn<(chunk: Chunk, count: BigUint64Array) => Pointer<"int32_t">>(
    "int32_t *(mtmd_input_chunk *, size_t *)",
  ),
  mtmd_tokenize: fn<
    (
      context: MtmdContext,
      output: Chunks,
      text: Members<"mtmd_input_text">,
      bitmaps: BigUint64Array,
      count: number,
    ) => number
  >("int32_t(mtmd_context *, mtmd_input_chunks *, mtmd_input_text *, void *, size_t)"),
  mtmd_encode_chunk: fn<(context: MtmdContext, chunk: Chunk) => number>(
    "int32_t(mtmd_context *, mtmd_input_chunk *)",
  ),
  mtmd_get_output_embd: fn<(context: MtmdContext) => Pointer<"float">>("float *(mtmd_context *)"),
  mtmd_helper_decode_image_chunk: fn<
    (
      context: MtmdContext,
      target: Pointer<"llama_context">,
      chunk: Chunk,
      embeddings: Pointer<"float">,
      position: number,
      sequence: number,
      batchSize: number,
      end: Int32Array,
      callback: null,
      state: null,
    ) => number
  >(
    "int32_t(mtmd_context *, llama_context *, mtmd_input_chunk *, float *, int32_t, int32_t, int32_t, int32_t *, void *, void *)",
  ),
}

/** This one is in the `llama` library. */
export const LOG_FUNCTIONS = {
  llama_log_get: fn<(callback: BigUint64Array, state: BigUint64Array) => void>("void(void *, void *)"),
}

export type Mtmd = Bound<typeof MTMD_FUNCTIONS>

/** Binds the library, and sends its log where llama.cpp's goes. */
export function openMtmd(mtmdFolder: string, llamaFolder: string): Mtmd {
  const mtmd = bindLibrary(mtmdFolder, "mtmd", MTMD_FUNCTIONS)
  const [callback, state] = [new BigUint64Array(1), new BigUint64Array(1)]
  bindLibrary(llamaFolder, "llama", LOG_FUNCTIONS).llama_log_get(callback, state)
  mtmd.mtmd_helper_log_set(callback[0] as bigint, state[0] as bigint)
  return mtmd
}
