import type { Config } from "../config/config.js"
import { ModelPool } from "../engine/pool/pool.js"
import { SpareProcess } from "../engine/process/spare-process.js"
import { say } from "./terminal.js"

/** The part of the engine that outlives a reload of the configuration: the loaded models, and a spare process. */
export class LocalEngine {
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

  async close(): Promise<void> {
    await Promise.all([this.pool.close(), this.spare.close()])
  }
}
