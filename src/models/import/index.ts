import { rename, rm } from "node:fs/promises"
import * as z from "zod"
import { lookup } from "../../../adapters/util/json.js"
import { bertRecipe } from "./bert.js"
import { writeGguf } from "./gguf-writer.js"
import { llamaRecipe } from "./llama.js"
import { cannotImport, type Recipe, readJsonFile } from "./recipe.js"
import { withTensors } from "./safetensors.js"
import { smolLm3Recipe } from "./smollm3.js"
import { smolVlmRecipe } from "./smolvlm.js"

/** The recipes, by the `model_type` in config.json. */
const RECIPES: Record<string, (folder: string) => Promise<Recipe>> = {
  llama: llamaRecipe,
  smollm3: smolLm3Recipe,
  bert: bertRecipe,
  idefics3: smolVlmRecipe,
}

/** The small files that a recipe may read. */
export const DESCRIPTION_FILES = [
  ...["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"],
  ...["chat_template.jinja", "modules.json", "1_Pooling/config.json", "preprocessor_config.json"],
]

const MOSTLY_Q8_0 = 7

const configSchema = z.object({
  model_type: z.string().optional(),
  architectures: z.array(z.string()).nullish(),
  quantization_config: z.unknown().optional(),
})

/** Throws, naming the architecture, if this folder's model cannot be imported. */
export async function readRecipe(folder: string): Promise<Recipe> {
  const { model_type, architectures, quantization_config } = await readJsonFile(
    folder,
    "config.json",
    configSchema,
  )
  const name = architectures?.[0] ?? model_type ?? "unknown"
  const recipe = lookup(RECIPES, model_type ?? (name === "LlamaForCausalLM" ? "llama" : undefined))
  if (!recipe) throw cannotImport(`The architecture ${name}`)
  if (quantization_config) throw cannotImport(`A quantised ${name}`)
  return recipe(folder)
}

/** Converts a folder of safetensors. The target appears only once it is whole. */
export async function importModel(
  folder: string,
  recipe: Recipe,
  target: string,
  onProgress: (done: number, total: number) => void,
): Promise<void> {
  const partial = `${target}.${process.pid}.part`
  const metadata = { ...recipe.metadata, "general.file_type": MOSTLY_Q8_0, "general.quantization_version": 2 }
  try {
    await withTensors(folder, (sources) => writeGguf(partial, metadata, recipe.tensors(sources), onProgress))
    await rename(partial, target)
  } finally {
    await rm(partial, { force: true })
  }
}
