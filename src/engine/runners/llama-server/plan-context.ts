import { AGENT_CONTEXT } from "../../context-sizes.js"
import { availableMemory } from "../../memory.js"
import { estimateContextBytes } from "../../model/context-bytes.js"
import type { ModelFile } from "../../model/model-file.js"
import type { LoadOptions } from "../../model.js"
import { type ContextShape, fitContext } from "./fit-context.js"

/** What llama-server's `--fit` leaves free on a GPU. */
const GPU_MARGIN = 1024 ** 3

/** The memory that contexts may take: in the GPU's `freeVram` if there is a GPU, or else in the main memory. */
export function contextBudget(weights: number, freeVram: number | undefined, freeRam: number): number {
  // The machine has other work too. The weights are mapped from their file, so they still count as free.
  if (freeVram === undefined) return Math.max(freeRam - weights, freeRam / 4) / 2
  // Of a model that does not fit, the server moves weights to the CPU to make room for the contexts.
  return Math.max(freeVram - weights - GPU_MARGIN, freeVram / 4)
}

export function planContext(
  file: ModelFile,
  { bytes, config }: LoadOptions,
  freeVram: number | undefined,
  rememberedSequences: number | undefined,
): Promise<ContextShape> {
  const budget = contextBudget(bytes, freeVram, availableMemory())
  const limits = {
    trainedContext: file.trainedContext ?? AGENT_CONTEXT,
    contextSize: config.context,
    sequences: config.parallel,
    rememberedSequences,
  }
  return fitContext(limits, async (shape) => estimateContextBytes(file, config, shape) <= budget)
}
