import koffi from "koffi"

// llama.cpp's types, as its headers declare them. A test compares each layout with the header's.

/** An address in native memory. `Type` is the C type that it points to. */
export type Pointer<Type extends string = string> = bigint & { readonly pointsTo: Type }

/** The types that llama.cpp hands out only by address. */
const OPAQUE_TYPES = [
  "llama_model",
  "llama_vocab",
  "llama_context",
  "llama_memory_i",
  "llama_batch_ext",
  "llama_sampler",
  "ggml_context",
  "ggml_cgraph",
  "ggml_threadpool",
  "ggml_backend_reg",
  "ggml_backend_device",
  "ggml_backend_buffer",
  "ggml_backend_buffer_type",
]

/** Each struct's members in order. An enum is an `int`, and a pointer whose target is never read is a `void *`. */
export const STRUCTS = {
  llama_model_params: {
    devices: "void *",
    tensor_buft_overrides: "void *",
    n_gpu_layers: "int32_t",
    split_mode: "int",
    load_mode: "int",
    lazy_mode: "int",
    main_gpu: "int32_t",
    tensor_split: "void *",
    progress_callback: "void *",
    progress_callback_user_data: "void *",
    kv_overrides: "void *",
    vocab_only: "bool",
    check_tensors: "bool",
    use_extra_bufts: "bool",
    no_host: "bool",
    no_alloc: "bool",
    load_mtp: "bool",
  },
  llama_context_params: {
    n_ctx: "uint32_t",
    n_batch: "uint32_t",
    n_ubatch: "uint32_t",
    n_seq_max: "uint32_t",
    n_rs_seq: "uint32_t",
    n_outputs_max: "uint32_t",
    n_outputs_max_per_seq: "uint32_t",
    n_threads: "int32_t",
    n_threads_batch: "int32_t",
    ctx_type: "int",
    rope_scaling_type: "int",
    pooling_type: "int",
    attention_type: "int",
    flash_attn_type: "int",
    rope_freq_base: "float",
    rope_freq_scale: "float",
    yarn_ext_factor: "float",
    yarn_attn_factor: "float",
    yarn_beta_fast: "float",
    yarn_beta_slow: "float",
    yarn_orig_ctx: "uint32_t",
    defrag_thold: "float",
    cb_eval: "void *",
    cb_eval_user_data: "void *",
    type_k: "int",
    type_v: "int",
    moe_cache_size: "size_t",
    abort_callback: "void *",
    abort_callback_data: "void *",
    embeddings: "bool",
    offload_kqv: "bool",
    no_perf: "bool",
    op_offload: "bool",
    swa_full: "bool",
    kv_unified: "bool",
    samplers: "void *",
    n_samplers: "size_t",
    ctx_other: "void *",
  },
  llama_embd: { data: "float *", n_rows: "size_t", n_embd: "size_t" },
  llama_token_data: { id: "int32_t", logit: "float", p: "float" },
  llama_token_data_array: { data: "void *", size: "size_t", selected: "int64_t", sorted: "bool" },
  llama_sampler_chain_params: { no_perf: "bool" },
  llama_sampler_seq_config: { seq_id: "int32_t", sampler: "void *" },
  llama_sampler_data: { logits: "void *", probs: "void *", sampled: "void *", candidates: "void *" },
  llama_sampler_i: {
    name: "void *",
    accept: "void *",
    apply: "void *",
    reset: "void *",
    clone: "void *",
    free: "void *",
    backend_init: "void *",
    backend_accept: "void *",
    backend_apply: "void *",
    backend_set_input: "void *",
    backend_reset: "void *",
    copy_state: "void *",
  },
  ggml_tensor: {
    type: "int",
    buffer: "void *",
    ne: "int64_t [4]",
    nb: "size_t [4]",
    op: "int",
    op_params: "int32_t [16]",
    flags: "int32_t",
    src: "void *[10]",
    view_src: "void *",
    view_offs: "size_t",
    data: "void *",
    name: "char [64]",
    extra: "void *",
    padding: "char [8]",
  },
  ggml_threadpool_params: {
    cpumask: "bool [512]",
    n_threads: "int",
    prio: "int",
    poll: "uint32_t",
    strict_cpu: "bool",
    paused: "bool",
  },
} as const

/** The enums' and macros' values that are used. */
export const CONSTANTS = {
  LLAMA_LOAD_MODE_NONE: 0,
  LLAMA_LOAD_MODE_MMAP: 1,
  LLAMA_LAZY_MODE_OFF: 0,
  LLAMA_CONTEXT_TYPE_MTP: 1,
  LLAMA_POOLING_TYPE_RANK: 4,
  LLAMA_PROCESS_TYPE_DECODE: 1,
  LLAMA_STATE_SEQ_FLAGS_NONE: 0,
  LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY: 1,
  LLAMA_TOKEN_ATTR_UNKNOWN: 1,
  LLAMA_TOKEN_ATTR_CONTROL: 8,
  LLAMA_TOKEN_ATTR_USER_DEFINED: 16,
  LLAMA_VOCAB_TYPE_WPM: 3,
  GGML_TYPE_F16: 1,
  GGML_TYPE_Q4_0: 2,
  GGML_TYPE_Q8_0: 8,
  GGML_BACKEND_DEVICE_TYPE_CPU: 0,
  GGML_BACKEND_DEVICE_TYPE_GPU: 1,
  GGML_BACKEND_DEVICE_TYPE_IGPU: 2,
} as const

type MemberValue<Type> = Type extends "bool"
  ? boolean
  : Type extends `${string}*`
    ? Pointer | ArrayBufferView | null
    : number

/** A struct as koffi takes and returns it. */
export type Struct<Name extends keyof typeof STRUCTS> = {
  -readonly [Member in keyof (typeof STRUCTS)[Name]]: MemberValue<(typeof STRUCTS)[Name][Member]>
}

/** llama.cpp runs on a stack that koffi allocates, and it recurses deeply in graphs and grammars. */
const STACK_BYTES = 8 * 1024 * 1024

koffi.config({ sync_stack_size: STACK_BYTES, async_stack_size: STACK_BYTES })
for (const name of OPAQUE_TYPES) koffi.opaque(name)
for (const [name, members] of Object.entries(STRUCTS)) koffi.struct(name, members)
