import type { Config } from "../config/config.js"
import { PRESETS } from "../config/presets.js"
import { ModelPool } from "../engine/pool/pool.js"
import type { Connect } from "../engine/runners/llama-server/passthrough.js"
import { ProviderBackend } from "../providers/backend.js"
import { Provider } from "../providers/provider.js"
import { nodeTransport } from "./node-transport.js"
import { say } from "./terminal.js"

/** The part of the engine that outlives a reload of the configuration: the pool of loaded models. */
export class LocalEngine {
  readonly pool = new ModelPool({ idleMs: 0, maxQueued: 0, log: say })

  constructor(private config: Config) {
    this.configure(config)
  }

  configure(config: Config): void {
    const { server, limits } = config
    this.config = config
    this.pool.settings = {
      idleMs: server.idle_minutes * 60_000,
      maxLoaded: server.max_loaded,
      maxQueued: limits.queue,
      log: say,
    }
  }

  readonly connect: Connect = (baseUrl, apiKey, vision) => {
    const name = "llama-server"
    const quirks = { ...PRESETS[name]?.quirks, vision }
    const settings = {
      name,
      protocol: "openai-chat" as const,
      baseUrls: [baseUrl],
      apiKey,
      issuer: name,
      quirks,
    }
    return new ProviderBackend(new Provider(settings, nodeTransport, this.config), "default")
  }
}
