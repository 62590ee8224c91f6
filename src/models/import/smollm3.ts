import * as z from "zod"
import { llamaConfigSchema, llamaRecipeFor, ropeScaling } from "./llama.js"
import { cannotImport, type Recipe, readJsonFile } from "./recipe.js"

// SmolLM3 has Llama's tensors, and leaves out the rotary embedding in every fourth layer.

/** llama.cpp fixes this number, and reads no key for it. */
const NO_ROPE_INTERVAL = 4

const configSchema = llamaConfigSchema.extend({
  // The defaults are those of Transformers, which differ from Llama's.
  rope_theta: z.number().default(2_000_000),
  tie_word_embeddings: z.boolean().default(true),
  no_rope_layer_interval: z.int().default(NO_ROPE_INTERVAL),
  /** For each layer, 1 if it has the rotary embedding. Overrides the interval. */
  no_rope_layers: z.array(z.int()).nullish(),
  use_sliding_window: z.boolean().nullish(),
})

export async function smolLm3Recipe(folder: string): Promise<Recipe> {
  const config = await readJsonFile(folder, "config.json", configSchema)
  for (let layer = 0; layer < config.num_hidden_layers; layer++) {
    const rotates = config.no_rope_layers?.[layer] ?? (layer + 1) % config.no_rope_layer_interval
    const shouldRotate = (layer + 1) % NO_ROPE_INTERVAL !== 0
    if (Boolean(rotates) !== shouldRotate) throw cannotImport("A SmolLM3 model with other no_rope_layers")
  }
  if (config.use_sliding_window) throw cannotImport("A SmolLM3 model with a sliding window")
  // llama.cpp's SmolLM3 has no tensor for the scaled frequencies of Llama 3.1.
  const scaling = ropeScaling(config)
  if (scaling !== "default") throw cannotImport(`A SmolLM3 model with ${scaling} rope_scaling`)
  return llamaRecipeFor(config, folder, "model", "smollm3")
}
