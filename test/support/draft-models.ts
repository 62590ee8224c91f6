import { random } from "./engine.js"

/** One attention head, since attention is most of such a small model's work. */
const small = (architecture, options = {}) => random({ architecture, heads: 1, ...options })

/** Each way in which a model comes by draft layers. A function writes the model, and its draft file if it has one. */
export const WITH_DRAFT_LAYERS = {
  "qwen35 with its own draft layer": async () => [await small("qwen35", { draftLayer: true })],
  "qwen35 with a draft file": async () => [
    await small("qwen35"),
    await small("qwen35", { draftLayer: "only" }),
  ],
  "glm4moe with its own draft layer": async () => [await small("glm4moe", { draftLayer: true })],
  "gemma4 with an assistant": async () => [await small("gemma4"), await small("gemma4-assistant")],
}

/** Those, and a model without draft layers for each kind of memory. */
export const ALL_KINDS = {
  llama: async () => [await small("llama")],
  gemma3: async () => [await small("gemma3")],
  lfm2: async () => [await random({ architecture: "lfm2" })],
  ...WITH_DRAFT_LAYERS,
}
