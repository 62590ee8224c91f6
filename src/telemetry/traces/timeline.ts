import type { ProxyError } from "../../../adapters/internal/errors.js"
import type { FinishReason } from "../../../adapters/internal/response.js"
import type { RequestEvent } from "../events.js"
import { type Providers, type Upstream, upstreamOf } from "./upstream.js"

/** One try at a backend. Times are Unix milliseconds. */
export interface Try {
  model: string
  /** Absent for a local model. */
  upstream?: Upstream
  startedAt: number
  firstChunkAt?: number
  endedAt?: number
  error?: ProxyError
  responseId?: string
  finishReasons: FinishReason[]
}

/** When a request began and ended, and each of its tries. The spans are made from this once it has ended. */
export class Timeline {
  readonly startedAt = Date.now()
  readonly #clockAtStart = performance.now()
  readonly tries: Try[] = []
  endedAt = this.startedAt

  constructor(private readonly providers: Providers) {}

  add(event: RequestEvent): void {
    const last = this.tries.at(-1)
    const open = last?.endedAt === undefined ? last : undefined
    switch (event.type) {
      case "attempt":
        if (open) open.endedAt = this.#now()
        this.tries.push({
          model: event.model,
          upstream: upstreamOf(event.backend, this.providers),
          startedAt: this.#now(),
          finishReasons: [],
        })
        break
      case "attempt-failed":
        if (open) Object.assign(open, { endedAt: this.#now(), error: event.attempt.error })
        break
      case "chunks":
        if (!open) break
        open.firstChunkAt ??= this.#now()
        for (const chunk of event.chunks) {
          if (chunk.type === "start") open.responseId = chunk.origin?.id
          if (chunk.type === "finish") open.finishReasons.push(chunk.finish.reason)
        }
        break
      case "end":
        this.endedAt = this.#now()
        // The machine behind the tunnel is still answering, and makes the span of that try itself.
        if (event.relayed) this.tries.pop()
        else if (open) Object.assign(open, { endedAt: this.endedAt, error: event.error })
    }
  }

  #now(): number {
    return this.startedAt + performance.now() - this.#clockAtStart
  }
}
