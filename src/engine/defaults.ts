/** It can call tools. Its 2.7 GB, a context for an agent and the system itself need about this much memory. */
export const DEFAULT_MODEL = { source: "hf:unsloth/Qwen3.5-4B-GGUF:Q4_K_M", memory: 5.5e9 }

/** Small enough for any machine, and good for little but showing that everything works. */
export const STARTER_MODEL = {
  source: "hf:HuggingFaceTB/SmolLM2-135M-Instruct",
  // What its model card uses. At temperature 1 it rambles.
  sampling: { temperature: 0.2, top_p: 0.9 },
}
