import { ProxyError } from "../../../adapters/internal/errors.js"

/** Counts each model's requests: those that run, and those that wait for a sequence or for the model to load. */
export class RequestCounts {
  readonly #counts = new WeakMap<object, number>()

  of(model: object): number {
    return this.#counts.get(model) ?? 0
  }

  /** Counts one more request. Throws if all `sequences` are taken and `maxQueued` requests wait already. */
  add(model: { name: string }, sequences: number, maxQueued: number): void {
    if (this.of(model) >= sequences + maxQueued) {
      const reason = maxQueued > 0 ? `has a full queue (${maxQueued} requests; limits.queue)` : "is busy"
      throw new ProxyError("overloaded", `The model ${model.name} ${reason}`, {
        retryAfter: "5",
        failure: "busy",
      })
    }
    this.#counts.set(model, this.of(model) + 1)
  }

  remove(model: object): void {
    this.#counts.set(model, this.of(model) - 1)
  }
}
