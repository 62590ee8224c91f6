import { open, writeFile } from "node:fs/promises"
import { HostBuffer } from "../llama/host-buffer.js"
import type { Library } from "../llama/library.js"
import { availableMemory } from "../memory.js"

/** A file starts with the size of each of these sections, as a 64-bit float, and then has them in this order. */
const SECTIONS = ["whole", "checkpoint", "draftCache", "hiddenState"] as const

/** A sequence as it is saved. `checkpoint` rewinds `whole`, and the last two are the draft layers'. */
export type SequenceState = Partial<Record<(typeof SECTIONS)[number], HostBuffer>>

export function freeState(state: SequenceState): void {
  for (const buffer of Object.values(state)) buffer?.free()
}

export function writeState(path: string, state: SequenceState): Promise<void> {
  const sizes = Float64Array.from(SECTIONS, (name) => state[name]?.bytes ?? 0)
  const pieces = SECTIONS.flatMap((name) => [...(state[name]?.pieces() ?? [])])
  return writeFile(path, [new Uint8Array(sizes.buffer), ...pieces])
}

/** The states that are held in memory until their files are written. */
export class PendingWrites {
  readonly #bytes = new Map<Promise<void>, number>()

  add(written: Promise<void>, bytes: number): void {
    const forget = (): void => void this.#bytes.delete(settled)
    const settled = written.then(forget, forget)
    this.#bytes.set(settled, bytes)
  }

  /** Waits for the pending writes if they hold more than a quarter of the available memory. */
  async waitForRoom(): Promise<void> {
    const total = [...this.#bytes.values()].reduce((sum, bytes) => sum + bytes, 0)
    if (total > availableMemory() / 4) await Promise.all(this.#bytes.keys())
  }
}

/** The caller must free the result. */
export async function readState(c: Library, path: string): Promise<SequenceState> {
  const state: SequenceState = {}
  const file = await open(path)
  async function fill(target: Uint8Array): Promise<void> {
    if ((await file.read(target, 0, target.length)).bytesRead < target.length)
      throw new Error(`${path} is cut short`)
  }
  try {
    const sizes = new Float64Array(SECTIONS.length)
    await fill(new Uint8Array(sizes.buffer))
    for (const [at, name] of SECTIONS.entries()) {
      const bytes = sizes[at]
      if (!bytes) continue
      state[name] = new HostBuffer(c, bytes)
      for (const piece of state[name].pieces()) await fill(piece)
    }
    return state
  } catch (error) {
    freeState(state)
    throw error
  } finally {
    await file.close()
  }
}
