import type { LlamaModel } from "node-llama-cpp"
import { isObject } from "../../../../adapters/util/json.js"

// The llama-server runner reads the same header and tokenizer, and gets at the library only through this folder.
export type { LlamaModel }

/** A value from the GGUF's header by its dotted key, in which `ARCH` stands for the architecture. */
export function metadataOf(model: LlamaModel, key: string): unknown {
  const steps = key.replace("ARCH", model.architecture).split(".")
  return steps.reduce<unknown>((at, step) => (isObject(at) ? at[step] : undefined), model.fileInfo.metadata)
}

export function numberOf(model: LlamaModel, key: string): number | undefined {
  const value = metadataOf(model, key)
  return typeof value === "number" ? value : undefined
}
