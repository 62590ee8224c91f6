import type { Usage } from "../../adapters/internal/response.js"
import type { Span } from "./api.js"

/** Where a request's time went. Each phase lasts until the next begins. Times are Unix milliseconds. */
export class Timeline {
  readonly #marks: { phase: Span["phase"]; at: number }[]
  /** The index of the mark at which the latest try began. */
  #attempt = 0
  #endedAt?: number

  constructor(readonly startedAt: number) {
    this.#marks = [{ phase: "receive", at: startedAt }]
  }

  /** How long the latest try has taken. */
  get attemptMs(): number {
    return this.#now - (this.#marks[this.#attempt]?.at ?? this.#now)
  }

  get phase(): Span["phase"] | undefined {
    return this.#marks.at(-1)?.phase
  }

  get #now(): number {
    return Math.max(this.#endedAt ?? Date.now(), this.#marks.at(-1)?.at ?? 0)
  }

  /** The engine's times come from another process and arrive late, so one may lie before the last mark. */
  begin(phase: Span["phase"], at = Date.now()): void {
    const last = this.#marks.at(-1)
    if (this.#endedAt === undefined && phase !== last?.phase)
      this.#marks.push({ phase, at: Math.max(at, last?.at ?? 0) })
  }

  beginAttempt(): void {
    this.begin("prepare")
    this.#attempt = this.#marks.length - 1
  }

  /** Makes one span of the latest try, and begins the wait for the next. */
  failAttempt(): void {
    const [first] = this.#marks.splice(this.#attempt)
    this.begin("failed", first?.at)
    this.begin("backoff")
  }

  /** Some providers report how long they read and wrote. What remains of the wait is their queue and the network. */
  end({ prefillMs, decodeMs }: Partial<Usage> = {}): void {
    const now = this.#now
    const sent = this.#marks.findLastIndex(({ phase }) => phase === "wait")
    const sentAt = sent > this.#attempt ? this.#marks[sent]?.at : undefined
    // Times that do not fit in the exchange cannot be placed. Our clock drops fractions of a millisecond.
    if (
      prefillMs !== undefined &&
      decodeMs !== undefined &&
      sentAt &&
      prefillMs + decodeMs <= now - sentAt + 1
    ) {
      this.#marks.length = sent + 1
      this.begin("prefill", now - decodeMs - prefillMs)
      this.begin("decode", now - decodeMs)
    }
    this.#endedAt = now
  }

  spans(): Span[] {
    return this.#marks.map(({ phase, at }, index) => ({
      phase,
      startMs: at - this.startedAt,
      ms: (this.#marks[index + 1]?.at ?? this.#now) - at,
    }))
  }
}
