import type { GgufMetadata } from "../../src/models/import/gguf-writer.js"

// The tensors and the header that llama.cpp expects of each architecture that the tests use.

export type Architecture = "llama" | "gemma3" | "gemma4" | "gemma4-assistant" | "lfm2" | "qwen35" | "glm4moe"

export interface LayoutOptions {
  architecture?: Architecture
  context?: number
  /** Of a `gemma4-assistant`: the width of the model that it drafts for. Its own is half that. */
  width?: number
  layers?: number
  /** Fewer attention heads make the prefill of a long prompt quicker. */
  heads?: number
  headSize?: number
  /** Of a `glm4moe` or `qwen35` model: its last layer is a draft layer. With "only", the file has no other layer. */
  draftLayer?: boolean | "only"
}

/** By tensor name, rows first. */
export type Shapes = Record<string, number[]>

/** The value that fills a layer's vector, where it is not 1. By the last part of the tensor's name. */
export type Vectors = Record<string, number>

type Dimensions = Required<LayoutOptions> & { vocabulary: number }

/** What sets an architecture apart. */
interface Layout {
  layers: number
  /** The tensors outside its layers, if they are not the usual ones. */
  outer?(dimensions: Dimensions): Shapes
  layer(dimensions: Dimensions, at: number): Shapes
  /** Its keys lack the architecture's prefix. */
  header?(dimensions: Dimensions): GgufMetadata
  vectors?: Vectors
}

const EXPERTS = 4
const SLIDING_WINDOW = 64
/** A gated delta net's heads, and the size of each. */
const DELTA = { heads: 2, size: 16 }
/** Gemma 4 does not scale its attention scores. With queries of full size it would overlook most tokens. */
const GEMMA4_VECTORS = { attn_q_norm: 0.2 }

function ends({ vocabulary, width }: Dimensions, norm = "output_norm"): Shapes {
  return { token_embd: [vocabulary, width], output: [vocabulary, width], [norm]: [width] }
}

function feedForward(width: number, norm = "ffn_norm"): Shapes {
  const up = [2 * width, width]
  return { [norm]: [width], ffn_gate: up, ffn_up: up, ffn_down: up.toReversed() }
}

function experts(width: number): Shapes {
  return {
    post_attention_norm: [width],
    ffn_gate_inp: [EXPERTS, width],
    "exp_probs_b.bias": [EXPERTS],
    ffn_gate_exps: [EXPERTS, 2 * width, width],
    ffn_up_exps: [EXPERTS, 2 * width, width],
    ffn_down_exps: [EXPERTS, width, 2 * width],
  }
}

function attention({ width, heads, headSize }: Dimensions): Shapes {
  const toHeads = [heads * headSize, width]
  return { attn_q: toHeads, attn_k: toHeads, attn_v: toHeads, attn_output: toHeads.toReversed() }
}

function normedAttention(dimensions: Dimensions): Shapes {
  return { ...attention(dimensions), attn_q_norm: [dimensions.headSize], attn_k_norm: [dimensions.headSize] }
}

function gemmaLayer(dimensions: Dimensions): Shapes {
  const { width } = dimensions
  return {
    ...feedForward(width),
    ...normedAttention(dimensions),
    post_attention_norm: [width],
    post_ffw_norm: [width],
  }
}

function shortConvolution(width: number): Shapes {
  return {
    "shortconv.conv": [width, 3],
    "shortconv.in_proj": [3 * width, width],
    "shortconv.out_proj": [width, width],
  }
}

function gatedDeltaNet(width: number): Shapes {
  const inner = DELTA.heads * DELTA.size
  return {
    attn_qkv: [3 * inner, width],
    attn_gate: [inner, width],
    ssm_conv1d: [3 * inner, 4],
    "ssm_dt.bias": [DELTA.heads],
    ssm_a: [DELTA.heads],
    ssm_beta: [DELTA.heads, width],
    ssm_alpha: [DELTA.heads, width],
    ssm_norm: [DELTA.size],
    ssm_out: [width, inner],
  }
}

const isOdd = (at: number): boolean => at % 2 === 1
const isDraftLayer = ({ draftLayer, layers }: Dimensions, at: number): boolean =>
  draftLayer !== false && at === layers - 1

/** Sliding-window layers take turns with full ones. An assistant reads the caches of its model's last two. */
function gemma4Header({ layers, headSize }: Dimensions): GgufMetadata {
  return {
    "attention.sliding_window": SLIDING_WINDOW,
    "attention.sliding_window_pattern": Int32Array.from({ length: layers }, (_, at) => (isOdd(at) ? 0 : 1)),
    "attention.key_length_swa": headSize,
    "attention.value_length_swa": headSize,
    embedding_length_per_layer_input: 0,
  }
}

const LAYOUTS: Record<Architecture, Layout> = {
  llama: {
    layers: 2,
    layer: (dimensions) => ({ ...feedForward(dimensions.width), ...attention(dimensions) }),
  },
  gemma3: { layers: 6, layer: gemmaLayer, header: () => ({ "attention.sliding_window": SLIDING_WINDOW }) },
  gemma4: {
    layers: 2,
    outer: (dimensions) => ({ ...ends(dimensions), rope_freqs: [dimensions.headSize / 2] }),
    layer: gemmaLayer,
    header: gemma4Header,
    vectors: GEMMA4_VECTORS,
  },
  "gemma4-assistant": {
    layers: 2,
    outer: ({ vocabulary, width, headSize }) => ({
      token_embd: [vocabulary, width / 2],
      output_norm: [width / 2],
      rope_freqs: [headSize / 2],
      "nextn.pre_projection": [width / 2, 2 * width],
      "nextn.post_projection": [width, width / 2],
    }),
    layer(dimensions) {
      const width = dimensions.width / 2
      const { attn_k, attn_v, attn_k_norm, ...withoutCache } = gemmaLayer({ ...dimensions, width })
      return { ...withoutCache, attn_norm: [width], layer_output_scale: [1] }
    },
    header: (dimensions) => ({
      ...gemma4Header(dimensions),
      embedding_length: dimensions.width / 2,
      embedding_length_out: dimensions.width,
      feed_forward_length: dimensions.width,
      nextn_predict_layers: dimensions.layers,
    }),
    vectors: GEMMA4_VECTORS,
  },
  lfm2: {
    layers: 2,
    outer: (dimensions) => ends(dimensions, "token_embd_norm"),
    layer: (dimensions, at) => ({
      ...feedForward(dimensions.width),
      ...(isOdd(at) ? normedAttention(dimensions) : shortConvolution(dimensions.width)),
    }),
    header: ({ layers, heads }) => ({
      "attention.head_count_kv": Int32Array.from({ length: layers }, (_, at) => (isOdd(at) ? heads : 0)),
      "shortconv.l_cache": 3,
    }),
  },
  qwen35: {
    layers: 2,
    layer(dimensions, at) {
      const { width, heads, headSize } = dimensions
      // Each head's query comes with a gate.
      const mixer =
        isOdd(at) || isDraftLayer(dimensions, at)
          ? { ...normedAttention(dimensions), attn_q: [2 * heads * headSize, width] }
          : gatedDeltaNet(width)
      return { ...feedForward(width, "post_attention_norm"), ...mixer }
    },
    header: ({ headSize }) => ({
      full_attention_interval: 2,
      "rope.dimension_sections": Int32Array.of(headSize / 4, headSize / 8, headSize / 8, 0),
      "ssm.conv_kernel": 4,
      "ssm.inner_size": DELTA.heads * DELTA.size,
      "ssm.state_size": DELTA.size,
      "ssm.time_step_rank": DELTA.heads,
      "ssm.group_count": DELTA.heads,
    }),
    // The state keeps about 97% at each token, so it remembers dozens of them.
    vectors: { ssm_a: -0.02 },
  },
  glm4moe: {
    layers: 2,
    layer: (dimensions) => ({ ...experts(dimensions.width), ...normedAttention(dimensions) }),
    header: ({ width }) => ({
      expert_count: EXPERTS,
      expert_used_count: 2,
      expert_shared_count: 0,
      expert_feed_forward_length: 2 * width,
    }),
  },
}

function shapesOf(layout: Layout, dimensions: Dimensions): Shapes {
  const { width, layers, draftLayer } = dimensions
  const shapes = (layout.outer ?? ends)(dimensions)
  for (let at = draftLayer === "only" ? layers - 1 : 0; at < layers; at++) {
    const own = {
      attn_norm: [width],
      ...layout.layer(dimensions, at),
      ...(isDraftLayer(dimensions, at) && {
        "nextn.eh_proj": [width, 2 * width],
        "nextn.enorm": [width],
        "nextn.hnorm": [width],
      }),
    }
    for (const [name, shape] of Object.entries(own)) shapes[`blk.${at}.${name}`] = shape
  }
  return shapes
}

function headerOf(layout: Layout, dimensions: Dimensions): GgufMetadata {
  const { architecture, context, width, layers, heads, headSize, draftLayer } = dimensions
  const own = {
    context_length: context,
    embedding_length: width,
    feed_forward_length: 2 * width,
    block_count: layers,
    nextn_predict_layers: draftLayer ? 1 : undefined,
    "attention.head_count": heads,
    "attention.head_count_kv": heads,
    "attention.key_length": headSize,
    "attention.value_length": headSize,
    "attention.layer_norm_rms_epsilon": { float: 1e-5 },
    ...layout.header?.(dimensions),
  }
  return {
    "general.architecture": architecture,
    ...Object.fromEntries(Object.entries(own).map(([key, value]) => [`${architecture}.${key}`, value])),
  }
}

/** The tensors of a model with this many tokens, and all of its header but the tokenizer. */
export function layOut(
  options: LayoutOptions,
  vocabulary: number,
): { shapes: Shapes; vectors?: Vectors; header: GgufMetadata } {
  const { architecture = "llama", context = 4096, width = 64, headSize = 32, draftLayer = false } = options
  const layout = LAYOUTS[architecture]
  const { layers = layout.layers + (draftLayer ? 1 : 0), heads = width / headSize } = options
  const dimensions = { architecture, context, width, layers, heads, headSize, draftLayer, vocabulary }
  return {
    shapes: shapesOf(layout, dimensions),
    vectors: layout.vectors,
    header: headerOf(layout, dimensions),
  }
}
