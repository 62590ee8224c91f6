import { EngineProcess } from "./engine-process.js"

/** Starting a process takes a core for a second or two, so it waits until the models have been idle this long. */
const IDLE_MS = 500

/**
 * Keeps a process that has loaded its JavaScript, so that a swap of models need not wait for that.
 * It has not opened llama.cpp's libraries, which a pull may yet replace.
 */
export class SpareProcess {
  #child?: EngineProcess
  #timer?: NodeJS.Timeout

  constructor(private readonly warn: (message: string) => void) {}

  /** Starts a spare process after `IDLE_MS`, if there is none and `isWanted` still returns true. */
  prepare(isWanted: () => boolean): void {
    clearTimeout(this.#timer)
    this.#timer = setTimeout(() => {
      if (this.#child?.alive || !isWanted()) return
      this.#child = new EngineProcess(this.warn)
    }, IDLE_MS).unref()
  }

  /** The spare process, or else a new one. */
  take(): EngineProcess {
    const child = this.#child
    this.#child = undefined
    return child?.alive ? child : new EngineProcess(this.warn)
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer)
    await this.#child?.kill()
  }
}
