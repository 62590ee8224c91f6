/** Served when no model is named. `memory` covers its files, an agent's context and the operating system. */
export const DEFAULT_MODEL = {
  source: "hf:unsloth/Qwen3.5-4B-GGUF:Q4_K_M",
  downloadBytes: 3.4e9,
  memory: 5.5e9,
}

/** Served when the default model cannot be. It runs on any machine, but only shows that everything works. */
export const STARTER_MODEL = {
  source: "hf:HuggingFaceTB/SmolLM2-135M-Instruct",
  // What its model card uses. At temperature 1 it rambles.
  sampling: { temperature: 0.2, top_p: 0.9 },
}
