import { availableParallelism } from "node:os"
import type { LocalModelConfig } from "../../config/schema.js"
import { FreeCores } from "../llama/free-cores.js"
import { CpuThreads } from "../llama/threads.js"
import type { LoadedModel } from "../model/load.js"
import { computesOnCpu } from "../model/place-weights.js"

/** Starts one thread for each physical core that this process may use, unless the configuration sets `threads`. */
export function startThreads(model: LoadedModel, { threads }: LocalModelConfig): CpuThreads {
  const { mathCores, c } = model.file.runtime
  if (threads) return new CpuThreads(c, threads)
  // The CPU then only looks up each token's embedding, and idle threads would spin.
  if (!computesOnCpu(model)) return new CpuThreads(c, 1)
  return new CpuThreads(c, Math.max(1, Math.min(mathCores, availableParallelism())), new FreeCores())
}
