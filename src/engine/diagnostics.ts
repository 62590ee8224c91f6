import type { CallFormatName } from "../output/formats.js"

// What `init` and `doctor` learn from the engine. None of it needs a model's weights to be loaded.

export type TemplateCheck =
  | { kind: "encoder" }
  | { kind: "broken"; reason: string }
  /** `own` is false where the model has no template, and gets ChatML. */
  | { kind: "usable"; own: boolean; toolFormat?: CallFormatName }

export interface MemoryCheck {
  /** The memory that it would take, in the main memory and the GPUs together. */
  bytes: number
  /** The same, for its weights and one window. */
  leastBytes: number
  contextSize: number
  sequences: number
  /** Which GPUs hold what. Absent on the CPU. */
  gpuSummary?: string
  /** Whether whole layers are on the CPU because the GPUs are too small. */
  overflowsGpu: boolean
  /** Why it does not fit, or else why its window is short. */
  shortfall?: string
  fits: boolean
}

export interface ModelCheck {
  /** What it would get on this machine, if nothing else took memory. */
  memory: MemoryCheck
  trainedContext?: number
  /** Why its draft file cannot be used. */
  draftFault?: string
  template: TemplateCheck
}
