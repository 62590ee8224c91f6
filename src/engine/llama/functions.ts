import type { Pointer, Struct } from "./structs.js"

// The functions of llama.cpp that are called. A test compares each with its header, and looks for its symbol in
// every platform's package.

type Model = Pointer<"llama_model">
type Vocab = Pointer<"llama_vocab">
type Context = Pointer<"llama_context">
type Memory = Pointer<"llama_memory_i">
type Batch = Pointer<"llama_batch_ext">
type Sampler = Pointer<"llama_sampler">
type Floats = Pointer<"float">
type Tensor = Pointer<"ggml_tensor">
type GraphContext = Pointer<"ggml_context">
type Device = Pointer<"ggml_backend_device">
type BufferType = Pointer<"ggml_backend_buffer_type">
type BackendBuffer = Pointer<"ggml_backend_buffer">
type Threadpool = Pointer<"ggml_threadpool">

export interface Declaration<Signature = (...args: never[]) => unknown> {
  /** The C types of its result and its parameters, such as `int32_t(llama_vocab *)`. */
  type: string
  /** Set for a C++ function, whose symbol depends on the compiler. */
  mangled?: { itanium: string; msvc: string }
  /** Never set. It carries the function's TypeScript type. */
  signature?: Signature
}

export function fn<Signature>(type: string, mangled?: Declaration["mangled"]): Declaration<Signature> {
  return { type, mangled }
}

const ofModel = fn<(model: Model) => number>("int32_t(llama_model *)")
const isModel = fn<(model: Model) => boolean>("bool(llama_model *)")
const ofVocab = fn<(vocab: Vocab) => number>("int32_t(llama_vocab *)")
const isVocab = fn<(vocab: Vocab) => boolean>("bool(llama_vocab *)")
const ofContext = fn<(context: Context) => number>("uint32_t(llama_context *)")

const START = {
  llama_version: fn<() => string>("const char *()"),
  llama_backend_init: fn<() => void>("void()"),
  llama_log_set: fn<(callback: Pointer, state: null) => void>("void(void *, void *)"),
}

const MODEL = {
  llama_model_default_params: fn<() => Struct<"llama_model_params">>("llama_model_params()"),
  llama_model_load_from_file: fn<(path: string, params: Struct<"llama_model_params">) => Model | null>(
    "llama_model *(const char *, llama_model_params)",
  ),
  llama_model_get_vocab: fn<(model: Model) => Vocab>("llama_vocab *(llama_model *)"),
  llama_model_n_embd_out: ofModel,
  llama_model_n_swa: ofModel,
  llama_model_n_cls_out: fn<(model: Model) => number>("uint32_t(llama_model *)"),
  llama_model_is_recurrent: isModel,
  llama_model_is_hybrid: isModel,
}

const VOCABULARY = {
  llama_vocab_type: ofVocab,
  llama_vocab_n_tokens: ofVocab,
  llama_vocab_bos: ofVocab,
  llama_vocab_eos: ofVocab,
  llama_vocab_sep: ofVocab,
  llama_vocab_fim_pre: ofVocab,
  llama_vocab_fim_suf: ofVocab,
  llama_vocab_fim_mid: ofVocab,
  llama_vocab_get_add_bos: isVocab,
  llama_vocab_get_add_eos: isVocab,
  llama_vocab_get_text: fn<(vocab: Vocab, token: number) => string>("const char *(llama_vocab *, int32_t)"),
  llama_vocab_get_attr: fn<(vocab: Vocab, token: number) => number>("int(llama_vocab *, int32_t)"),
  llama_vocab_is_eog: fn<(vocab: Vocab, token: number) => boolean>("bool(llama_vocab *, int32_t)"),
  llama_tokenize: fn<
    (
      vocab: Vocab,
      text: Uint8Array,
      length: number,
      tokens: Int32Array,
      room: number,
      addSpecial: boolean,
      parseSpecial: boolean,
    ) => number
  >("int32_t(llama_vocab *, void *, int32_t, int32_t *, int32_t, bool, bool)"),
  llama_detokenize: fn<
    (
      vocab: Vocab,
      tokens: Int32Array,
      count: number,
      text: Uint8Array,
      room: number,
      removeSpecial: boolean,
      showSpecial: boolean,
    ) => number
  >("int32_t(llama_vocab *, int32_t *, int32_t, void *, int32_t, bool, bool)"),
  llama_token_to_piece: fn<
    (vocab: Vocab, token: number, text: Uint8Array, room: number, strip: number, special: boolean) => number
  >("int32_t(llama_vocab *, int32_t, void *, int32_t, int32_t, bool)"),
}

const CONTEXT = {
  llama_context_default_params: fn<() => Struct<"llama_context_params">>("llama_context_params()"),
  llama_init_from_model: fn<(model: Model, params: Struct<"llama_context_params">) => Context | null>(
    "llama_context *(llama_model *, llama_context_params)",
  ),
  llama_n_ctx: ofContext,
  llama_n_batch: ofContext,
  llama_n_rs_seq: ofContext,
  llama_set_n_threads: fn<(context: Context, threads: number, batchThreads: number) => void>(
    "void(llama_context *, int32_t, int32_t)",
  ),
  llama_attach_threadpool: fn<(context: Context, pool: Threadpool, batchPool: Threadpool) => void>(
    "void(llama_context *, ggml_threadpool *, ggml_threadpool *)",
  ),
  llama_process: fn<(context: Context, type: number, batch: Batch) => number>(
    "int32_t(llama_context *, int, llama_batch_ext *)",
  ),
  llama_synchronize: fn<(context: Context) => void>("void(llama_context *)"),
  llama_get_logits_ith: fn<(context: Context, index: number) => Floats>("float *(llama_context *, int32_t)"),
  llama_get_embeddings_ith: fn<(context: Context, index: number) => Floats>(
    "float *(llama_context *, int32_t)",
  ),
  llama_get_embeddings_seq: fn<(context: Context, sequence: number) => Floats | null>(
    "float *(llama_context *, int32_t)",
  ),
  llama_set_embeddings_nextn: fn<(context: Context, isOn: boolean, onlyOutputs: boolean) => void>(
    "void(llama_context *, bool, bool)",
    {
      itanium: "_Z26llama_set_embeddings_nextnP13llama_contextbb",
      msvc: "?llama_set_embeddings_nextn@@YAXPEAUllama_context@@_N1@Z",
    },
  ),
  llama_get_embeddings_nextn: fn<(context: Context) => Floats>("float *(llama_context *)", {
    itanium: "_Z26llama_get_embeddings_nextnP13llama_context",
    msvc: "?llama_get_embeddings_nextn@@YAPEAMPEAUllama_context@@@Z",
  }),
}

const BATCH = {
  llama_batch_ext_init: fn<(context: Context) => Batch>("llama_batch_ext *(llama_context *)"),
  llama_batch_ext_clear: fn<(batch: Batch) => void>("void(llama_batch_ext *)"),
  llama_batch_ext_add_token: fn<(batch: Batch, sequence: number, token: number) => number>(
    "int32_t(llama_batch_ext *, int32_t, int32_t)",
  ),
  llama_batch_ext_set_pos: fn<(batch: Batch, index: number, position: Int32Array) => boolean>(
    "bool(llama_batch_ext *, int32_t, int32_t *)",
  ),
  llama_batch_ext_set_output_logits: fn<(batch: Batch, index: number, isOn: boolean) => boolean>(
    "bool(llama_batch_ext *, int32_t, bool)",
  ),
  llama_batch_ext_set_embd_state: fn<(batch: Batch, index: number, state: Struct<"llama_embd">) => boolean>(
    "bool(llama_batch_ext *, int32_t, llama_embd)",
  ),
}

const MEMORY = {
  llama_get_memory: fn<(context: Context) => Memory | null>("llama_memory_i *(llama_context *)"),
  llama_memory_can_shift: fn<(memory: Memory | null) => boolean>("bool(llama_memory_i *)"),
  llama_memory_seq_rm: fn<(memory: Memory | null, sequence: number, start: number, end: number) => boolean>(
    "bool(llama_memory_i *, int32_t, int32_t, int32_t)",
  ),
  llama_memory_seq_cp: fn<
    (memory: Memory | null, from: number, to: number, start: number, end: number) => void
  >("void(llama_memory_i *, int32_t, int32_t, int32_t, int32_t)"),
  llama_memory_seq_add: fn<
    (memory: Memory | null, sequence: number, start: number, end: number, delta: number) => void
  >("void(llama_memory_i *, int32_t, int32_t, int32_t, int32_t)"),
  llama_memory_seq_pos_min: fn<(memory: Memory | null, sequence: number) => number>(
    "int32_t(llama_memory_i *, int32_t)",
  ),
  llama_memory_seq_pos_max: fn<(memory: Memory | null, sequence: number) => number>(
    "int32_t(llama_memory_i *, int32_t)",
  ),
  llama_state_seq_get_size_ext: fn<(context: Context, sequence: number, flags: number) => number>(
    "size_t(llama_context *, int32_t, uint32_t)",
  ),
  llama_state_seq_get_data_ext: fn<
    (context: Context, target: Pointer, bytes: number, sequence: number, flags: number) => number
  >("size_t(llama_context *, void *, size_t, int32_t, uint32_t)"),
  llama_state_seq_set_data_ext: fn<
    (context: Context, source: Pointer, bytes: number, sequence: number, flags: number) => number
  >("size_t(llama_context *, void *, size_t, int32_t, uint32_t)"),
}

const SAMPLERS = {
  llama_sampler_init: fn<(methods: Pointer<"llama_sampler_i">, state: null) => Sampler>(
    "llama_sampler *(llama_sampler_i *, void *)",
  ),
  llama_sampler_init_grammar: fn<(vocab: Vocab, gbnf: string, root: string) => Sampler | null>(
    "llama_sampler *(llama_vocab *, const char *, const char *)",
  ),
  llama_sampler_chain_init: fn<(params: Struct<"llama_sampler_chain_params">) => Sampler>(
    "llama_sampler *(llama_sampler_chain_params)",
  ),
  llama_sampler_chain_add: fn<(chain: Sampler, sampler: Sampler) => void>(
    "void(llama_sampler *, llama_sampler *)",
  ),
  llama_sampler_apply: fn<(sampler: Sampler, candidates: Struct<"llama_token_data_array">) => void>(
    "void(llama_sampler *, llama_token_data_array *)",
  ),
  llama_sampler_accept: fn<(sampler: Sampler, token: number) => void>("void(llama_sampler *, int32_t)"),
  llama_sampler_free: fn<(sampler: Sampler) => void>("void(llama_sampler *)"),
}

const GRAPHS = {
  ggml_top_k: fn<(context: GraphContext, rows: Tensor, count: number) => Tensor>(
    "ggml_tensor *(ggml_context *, ggml_tensor *, int)",
  ),
  ggml_reshape_3d: fn<(context: GraphContext, tensor: Tensor, x: number, y: number, z: number) => Tensor>(
    "ggml_tensor *(ggml_context *, ggml_tensor *, int64_t, int64_t, int64_t)",
  ),
  ggml_get_rows: fn<(context: GraphContext, rows: Tensor, indexes: Tensor) => Tensor>(
    "ggml_tensor *(ggml_context *, ggml_tensor *, ggml_tensor *)",
  ),
  ggml_nrows: fn<(tensor: Tensor) => number>("int64_t(ggml_tensor *)"),
  ggml_set_output: fn<(tensor: Tensor) => void>("void(ggml_tensor *)"),
  ggml_build_forward_expand: fn<(graph: Pointer<"ggml_cgraph">, tensor: Tensor) => void>(
    "void(ggml_cgraph *, ggml_tensor *)",
  ),
  ggml_backend_tensor_get: fn<
    (tensor: Tensor, target: ArrayBufferView, offset: number, bytes: number) => void
  >("void(ggml_tensor *, void *, size_t, size_t)"),
}

const DEVICES = {
  ggml_backend_dev_type: fn<(device: Device) => number>("int(ggml_backend_device *)"),
  ggml_backend_dev_description: fn<(device: Device) => string>("const char *(ggml_backend_device *)"),
  ggml_backend_dev_memory: fn<(device: Device, free: BigUint64Array, total: BigUint64Array) => void>(
    "void(ggml_backend_device *, size_t *, size_t *)",
  ),
}

const BACKENDS = {
  ggml_backend_reg_name: fn<(backend: Pointer<"ggml_backend_reg">) => string>(
    "const char *(ggml_backend_reg *)",
  ),
  ggml_backend_dev_backend_reg: fn<(device: Device) => Pointer<"ggml_backend_reg">>(
    "ggml_backend_reg *(ggml_backend_device *)",
  ),
  ggml_backend_reg_get_proc_address: fn<(backend: Pointer<"ggml_backend_reg">, name: string) => Pointer>(
    "void *(ggml_backend_reg *, const char *)",
  ),
  ggml_backend_cpu_buffer_type: fn<() => BufferType>("ggml_backend_buffer_type *()"),
  ggml_backend_buft_alloc_buffer: fn<(type: BufferType, bytes: number) => BackendBuffer | null>(
    "ggml_backend_buffer *(ggml_backend_buffer_type *, size_t)",
  ),
  ggml_backend_buffer_get_base: fn<(buffer: BackendBuffer) => Pointer>("void *(ggml_backend_buffer *)"),
  ggml_backend_buffer_free: fn<(buffer: BackendBuffer) => void>("void(ggml_backend_buffer *)"),
  ggml_threadpool_params_default: fn<(threads: number) => Struct<"ggml_threadpool_params">>(
    "ggml_threadpool_params(int)",
  ),
}

/** The functions of each shared library. Windows finds a symbol only in the library that defines it. */
export const FUNCTIONS = {
  llama: { ...START, ...MODEL, ...VOCABULARY, ...CONTEXT, ...BATCH, ...MEMORY, ...SAMPLERS },
  ggml: {
    ggml_backend_load: fn<(file: string) => Pointer<"ggml_backend_reg"> | null>(
      "ggml_backend_reg *(const char *)",
    ),
    ggml_backend_load_all_from_path: fn<(folder: string) => void>("void(const char *)"),
    ggml_backend_dev_count: fn<() => number>("size_t()"),
    ggml_backend_dev_get: fn<(index: number) => Device>("ggml_backend_device *(size_t)"),
    ggml_backend_dev_by_type: fn<(type: number) => Device | null>("ggml_backend_device *(int)"),
  },
  "ggml-base": { ...GRAPHS, ...DEVICES, ...BACKENDS },
}

/** Splits a declaration's type into those of its result and its parameters. */
export function typesOf({ type }: Declaration): { result: string; parameters: string[] } {
  const [result = "", parameters = ""] = type.split(/[()]/)
  return { result, parameters: parameters.split(", ").filter(Boolean) }
}

export function symbolOf(name: string, { mangled }: Declaration, platform: NodeJS.Platform): string {
  return (platform === "win32" ? mangled?.msvc : mangled?.itanium) ?? name
}
