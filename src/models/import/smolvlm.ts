import * as z from "zod"
import type { TargetTensor } from "./gguf-writer.js"
import { llamaConfigSchema, llamaRecipeFor } from "./llama.js"
import { cannotImport, copyTensor, type Recipe, readJsonFile } from "./recipe.js"

// SmolVLM, which Transformers calls Idefics 3: a SigLIP image encoder in front of a Llama.

const configSchema = z.object({
  text_config: llamaConfigSchema.extend({ model_type: z.string().default("llama") }),
  // The defaults are those of Transformers, which leaves them out of the file.
  vision_config: z.object({
    hidden_size: z.int().default(1152),
    intermediate_size: z.int().default(3072),
    num_hidden_layers: z.int().default(12),
    num_attention_heads: z.int().default(16),
    image_size: z.int().default(224),
    patch_size: z.int().default(32),
    layer_norm_eps: z.number().default(1e-6),
  }),
  scale_factor: z.int().default(2),
})

const preprocessorSchema = z.object({
  image_mean: z.array(z.number()).length(3),
  image_std: z.array(z.number()).length(3),
  size: z.object({ longest_edge: z.int() }),
})

/** Applied in turn, these give llama.cpp's name for a tensor of the encoder. */
const RENAMES: [RegExp | string, string][] = [
  ["model.connector.modality_projection.proj", "mm.model.fc"],
  ["model.vision_model", "v"],
  [/embeddings\.(patch|position)_embedding/, "$1_embd"],
  ["post_layernorm", "post_ln"],
  ["encoder.layers", "blk"],
  ["layer_norm", "ln"],
  [/self_attn\.(\w+)_proj/, "attn_$1"],
  ["mlp.fc1", "ffn_up"],
  ["mlp.fc2", "ffn_down"],
]

const encoderTensors: Recipe["tensors"] = (sources) =>
  [...sources]
    .filter(([name]) => /^model\.(vision_model|connector)\./.test(name))
    .map(([name, source]): TargetTensor => {
      const renamed = RENAMES.reduce((text, [from, to]) => text.replace(from, to), name)
      return { ...copyTensor(renamed, source), exact: renamed.includes("_embd") }
    })

export async function smolVlmRecipe(folder: string): Promise<Recipe> {
  const config = await readJsonFile(folder, "config.json", configSchema)
  const { text_config: text, vision_config: vision } = config
  if (text.model_type !== "llama") throw cannotImport(`A SmolVLM model with a ${text.model_type} decoder`)
  const images = await readJsonFile(folder, "preprocessor_config.json", preprocessorSchema)
  const metadata = {
    "general.architecture": "clip",
    "general.type": "mmproj",
    "clip.has_vision_encoder": true,
    "clip.use_gelu": true,
    "clip.projector_type": "idefics3",
    "clip.vision.projection_dim": text.hidden_size,
    "clip.vision.image_size": vision.image_size,
    "clip.vision.patch_size": vision.patch_size,
    "clip.vision.embedding_length": vision.hidden_size,
    "clip.vision.feed_forward_length": vision.intermediate_size,
    "clip.vision.block_count": vision.num_hidden_layers,
    "clip.vision.attention.head_count": vision.num_attention_heads,
    "clip.vision.attention.layer_norm_epsilon": { float: vision.layer_norm_eps },
    "clip.vision.image_mean": Float32Array.from(images.image_mean),
    "clip.vision.image_std": Float32Array.from(images.image_std),
    "clip.vision.projector.scale_factor": config.scale_factor,
    "clip.vision.preproc_image_size": images.size.longest_edge,
  }
  const decoder = await llamaRecipeFor(text, folder, "model.text_model")
  return { ...decoder, projector: { metadata, tensors: encoderTensors } }
}
