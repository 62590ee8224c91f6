import type { LoadedModelInfo } from "../model.js"

/** A loaded model, in a process of its own. */
export interface ModelInstance {
  readonly info: Pick<LoadedModelInfo, "vram" | "ramBytes" | "device" | "sequences">
  /** False once its process has died. */
  readonly alive: boolean
  close(): Promise<void>
}

/** A model that the pool can load. The pool tells models apart by this object's identity. */
export interface PooledModel<Instance extends ModelInstance = ModelInstance> {
  readonly name: string
  /** The size of its weights. */
  readonly bytes: number
  /** All the memory that it takes, where that is declared. With `Infinity` it fits beside no other model. */
  readonly memoryBytes?: number
  /** A pinned model is never unloaded for being idle, or to make room. */
  readonly pinned: boolean
  /**
   * When the signal fires, this ends the new process and rejects. `heldBytes` is the memory of the models already
   * loaded.
   */
  load(signal: AbortSignal, heldBytes: number): Promise<Instance>
}

/** The pool's record of a model that is in memory. */
export interface PoolEntry {
  instance: ModelInstance
  leases: number
  lastUsed: number
  idleTimer?: NodeJS.Timeout
  /** When the idle timer fires, in Unix milliseconds. */
  untilMs?: number
}
