import * as z from "zod"
import { asList } from "../../../adapters/util/json.js"
import { bpeMetadata } from "./bpe.js"
import type { TargetTensor } from "./gguf-writer.js"
import { cannotImport, copyTensor, type Recipe, readJsonFile, required } from "./recipe.js"
import type { SourceTensor } from "./safetensors.js"

const tokenIds = z.union([z.int(), z.array(z.int())]).nullish()

const ropeSchema = z.object({
  rope_type: z.string().optional(),
  type: z.string().optional(),
  rope_theta: z.number().optional(),
  factor: z.number().default(1),
  low_freq_factor: z.number().default(1),
  high_freq_factor: z.number().default(4),
  original_max_position_embeddings: z.number().default(8192),
})

export const llamaConfigSchema = z.object({
  vocab_size: z.int(),
  hidden_size: z.int(),
  intermediate_size: z.int(),
  num_hidden_layers: z.int(),
  num_attention_heads: z.int(),
  num_key_value_heads: z.int().nullish(),
  head_dim: z.int().nullish(),
  hidden_act: z.string().default("silu"),
  attention_bias: z.boolean().nullish(),
  mlp_bias: z.boolean().nullish(),
  tie_word_embeddings: z.boolean().nullish(),
  max_position_embeddings: z.int().default(2048),
  rms_norm_eps: z.number().default(1e-6),
  rope_theta: z.number().default(10_000),
  rope_scaling: ropeSchema.nullish(),
  rope_parameters: ropeSchema.nullish(),
  bos_token_id: z.int().nullish(),
  eos_token_id: tokenIds,
})

type LlamaConfig = z.infer<typeof llamaConfigSchema>

const generationSchema = z
  .object({
    eos_token_id: tokenIds,
    temperature: z.number().nullish(),
    top_p: z.number().nullish(),
    top_k: z.int().nullish(),
  })
  .default({})

const LAYER_TENSORS = {
  attn_norm: "input_layernorm",
  attn_q: "self_attn.q_proj",
  attn_k: "self_attn.k_proj",
  attn_v: "self_attn.v_proj",
  attn_output: "self_attn.o_proj",
  ffn_norm: "post_attention_layernorm",
  ffn_gate: "mlp.gate_proj",
  ffn_up: "mlp.up_proj",
  ffn_down: "mlp.down_proj",
}

/**
 * Transformers rotates row `i` of a head with row `i + headSize / 2`; llama.cpp rotates neighbours.
 * Without this the model loads, and writes fluent nonsense.
 */
function interleaved(name: string, source: SourceTensor, headSize: number): TargetTensor {
  const width = source.shape[1] ?? 1
  return copyTensor(name, source, headSize, (values) => {
    const moved = new Float32Array(values.length)
    for (let row = 0; row < values.length / width; row++) {
      const within = row % headSize
      const from = row - within + (within >> 1) + (within & 1) * (headSize / 2)
      moved.set(values.subarray(from * width, (from + 1) * width), row * width)
    }
    return moved
  })
}

/** Llama 3.1 slows its low rotary frequencies, which llama.cpp takes as a divisor for each. */
function ropeDivisors(rope: z.infer<typeof ropeSchema>, theta: number, headSize: number): TargetTensor {
  const {
    factor,
    low_freq_factor: low,
    high_freq_factor: high,
    original_max_position_embeddings: trained,
  } = rope
  const divisors = Float32Array.from({ length: headSize / 2 }, (_, pair) => {
    const turns = trained / (2 * Math.PI * theta ** ((2 * pair) / headSize))
    const kept = Math.min(1, Math.max(0, (turns - low) / (high - low)))
    return 1 / ((1 - kept) / factor + kept)
  })
  return { name: "rope_freqs.weight", shape: [divisors.length], pieces: () => [divisors] }
}

export function ropeScaling(config: LlamaConfig): string {
  const rope = config.rope_scaling ?? config.rope_parameters
  return rope?.rope_type ?? rope?.type ?? "default"
}

export async function llamaRecipe(folder: string): Promise<Recipe> {
  return llamaRecipeFor(await readJsonFile(folder, "config.json", llamaConfigSchema), folder, "model")
}

/**
 * `root` starts the names of the decoder's tensors. It is longer where the decoder is part of a larger model.
 * `architecture` is llama.cpp's name for the model, which may be a relative of Llama with the same tensors.
 */
export async function llamaRecipeFor(
  config: LlamaConfig,
  folder: string,
  root: string,
  architecture = "llama",
): Promise<Recipe> {
  const generation = await readJsonFile(folder, "generation_config.json", generationSchema)
  const rope = config.rope_scaling ?? config.rope_parameters
  const scaling = ropeScaling(config)
  if (scaling !== "default" && scaling !== "llama3")
    throw cannotImport(`A Llama model with ${scaling} rope_scaling`)
  if (config.hidden_act !== "silu")
    throw cannotImport(`A Llama model with the activation ${config.hidden_act}`)
  if (config.attention_bias || config.mlp_bias) throw cannotImport("A Llama model with biases")
  const headSize = config.head_dim ?? config.hidden_size / config.num_attention_heads
  const theta = rope?.rope_theta ?? config.rope_theta
  const endings = [...asList(generation.eos_token_id), ...asList(config.eos_token_id)]
  const float = (value: number | null | undefined) => (value == null ? undefined : { float: value })
  return {
    metadata: {
      "general.architecture": architecture,
      "general.sampling.temp": float(generation.temperature),
      "general.sampling.top_p": float(generation.top_p),
      "general.sampling.top_k": generation.top_k ?? undefined,
      [`${architecture}.vocab_size`]: config.vocab_size,
      [`${architecture}.context_length`]: config.max_position_embeddings,
      [`${architecture}.embedding_length`]: config.hidden_size,
      [`${architecture}.feed_forward_length`]: config.intermediate_size,
      [`${architecture}.block_count`]: config.num_hidden_layers,
      [`${architecture}.attention.head_count`]: config.num_attention_heads,
      [`${architecture}.attention.head_count_kv`]: config.num_key_value_heads ?? config.num_attention_heads,
      [`${architecture}.attention.key_length`]: headSize,
      [`${architecture}.attention.value_length`]: headSize,
      [`${architecture}.attention.layer_norm_rms_epsilon`]: float(config.rms_norm_eps),
      [`${architecture}.rope.dimension_count`]: headSize,
      [`${architecture}.rope.freq_base`]: float(theta),
      ...(await bpeMetadata(folder, {
        size: config.vocab_size,
        bos: config.bos_token_id ?? undefined,
        endings,
      })),
    },
    tensors(sources) {
      const copy = (name: string, source: string): TargetTensor =>
        copyTensor(`${name}.weight`, required(sources, `${source}.weight`))
      const layers = Array.from({ length: config.num_hidden_layers }, (_, layer) =>
        Object.entries(LAYER_TENSORS).map(([name, source]) => {
          const [target, origin] = [`blk.${layer}.${name}`, `${root}.layers.${layer}.${source}`]
          if (name !== "attn_q" && name !== "attn_k") return copy(target, origin)
          return interleaved(`${target}.weight`, required(sources, `${origin}.weight`), headSize)
        }),
      )
      return [
        copy("token_embd", `${root}.embed_tokens`),
        ...layers.flat(),
        copy("output_norm", `${root}.norm`),
        ...(config.tie_word_embeddings ? [] : [copy("output", "lm_head")]),
        ...(rope && scaling === "llama3" ? [ropeDivisors(rope, theta, headSize)] : []),
      ]
    },
  }
}
