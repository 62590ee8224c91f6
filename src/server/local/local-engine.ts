import type { CommandHost } from "../../commands/command-model.js"
import type { Config } from "../../config/config.js"
import { ModelPool } from "../../engine/pool/pool.js"
import { EngineProcess } from "../../engine/process/engine-process.js"
import { SpareProcess } from "../../engine/process/spare-process.js"
import { say } from "../terminal.js"

/** The part of the engine that outlives a reload of the configuration: the loaded models, and a spare process. */
export class LocalEngine implements CommandHost {
  readonly log = say
  #gpuMemory?: Promise<number | undefined>
  readonly spare = new SpareProcess(say)
  readonly pool: ModelPool = new ModelPool({ idleMs: 0, maxQueued: 0, log: say }, () =>
    this.spare.prepare(() => this.pool.awaitsSwap),
  )

  constructor(config: Config) {
    this.configure(config)
  }

  configure(config: Config): void {
    const { server, limits } = config
    this.pool.settings = {
      idleMs: server.idle_minutes * 60_000,
      maxLoaded: server.max_loaded,
      maxQueued: limits.queue,
      log: say,
    }
  }

  /** Asked of the engine once. Where that is not installed, commands are counted against the main memory. */
  gpuMemory(): Promise<number | undefined> {
    this.#gpuMemory ??= EngineProcess.use((child) => child.call("detectHardware", null)).then(
      ({ gpu }) => gpu?.memory,
      () => undefined,
    )
    return this.#gpuMemory
  }

  async close(): Promise<void> {
    await Promise.all([this.pool.close(), this.spare.close()])
  }
}
