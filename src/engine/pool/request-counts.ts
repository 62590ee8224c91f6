import { ProxyError } from "../../../adapters/internal/errors.js"

/** Counts the requests that each model is answering or that wait for it, to be seated or for it to load. */
export class Queues {
  readonly #demand = new WeakMap<object, number>()

  demand(model: object): number {
    return this.#demand.get(model) ?? 0
  }

  /** Returns the way to leave. It refuses if all `seats` are taken and `room` requests wait already. */
  join(model: { name: string }, seats: number, room: number): () => void {
    if (this.demand(model) >= seats + room) {
      const reason = room > 0 ? `has a full queue (${room} requests; limits.queue)` : "is busy"
      throw new ProxyError("overloaded", `The model ${model.name} ${reason}`, {
        retryAfter: "5",
        failure: "busy",
      })
    }
    this.#demand.set(model, this.demand(model) + 1)
    return () => this.#demand.set(model, this.demand(model) - 1)
  }
}
