import type { ProxyError } from "../../adapters/internal/errors.js"

/** One bad request can cause a 5xx, so ejection takes this many in a row. An unreachable member is ejected at once. */
const FAULTS_TO_EJECT = 3
const FIRST_PROBE_MS = 1000
const LAST_PROBE_MS = 30_000

/** Whether one member of a pool should be given requests. */
export class Health {
  #faults = 0
  #probeAt = 0
  #pause = FIRST_PROBE_MS

  get ejected(): boolean {
    return this.#faults >= FAULTS_TO_EJECT
  }

  succeeded(): void {
    this.#faults = 0
    this.#pause = FIRST_PROBE_MS
  }

  failed({ kind, status }: ProxyError): void {
    if (status < 500) return
    this.#faults += kind === "unreachable" ? FAULTS_TO_EJECT : 1
    this.#probeAt = Date.now() + this.#pause
  }

  /** True once for each probe that is due. Requests drive the probes, so an idle pool costs nothing. */
  takeProbe(): boolean {
    if (!this.ejected || Date.now() < this.#probeAt) return false
    this.#pause = Math.min(this.#pause * 2, LAST_PROBE_MS)
    this.#probeAt = Date.now() + this.#pause
    return true
  }

  /** After a successful probe. That does not prove that it can generate, so one more fault ejects it again, for longer. */
  readmit(): void {
    this.#faults = Math.min(this.#faults, FAULTS_TO_EJECT - 1)
  }
}
