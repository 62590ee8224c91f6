import { createHash } from "node:crypto"

/** A xorshift generator. The same label gives the same numbers on every machine. */
export class Random {
  #state: number

  constructor(label: string) {
    this.#state = createHash("sha256").update(label).digest().readInt32LE() || 1
  }

  /** An integer from 0 to `limit` - 1. */
  below(limit: number): number {
    this.#state ^= this.#state << 13
    this.#state ^= this.#state >>> 17
    this.#state ^= this.#state << 5
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * limit)
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)] as T
  }

  shuffled<T>(items: readonly T[]): T[] {
    const left = [...items]
    return items.flatMap(() => left.splice(this.below(left.length), 1))
  }
}
