import { stat } from "node:fs/promises"
import { messageOf, ProxyError } from "../../adapters/internal/errors.js"
import type { Config } from "../config/config.js"
import { configError, SetupError } from "../config/errors.js"
import { addCatchAllModel, nameOfSource } from "../config/flags.js"
import { PRESETS } from "../config/presets.js"
import type { LocalModelConfig } from "../config/schema.js"
import { EngineBackend } from "../engine/backend.js"
import type { CacheSettings } from "../engine/cache/files.js"
import { DEFAULT_MODEL, STARTER_MODEL } from "../engine/defaults.js"
import { type Connect, LlamaServerBackend } from "../engine/llama-server/backend.js"
import { totalMemory } from "../engine/memory.js"
import { HubError } from "../engine/models/hub.js"
import { parseSource } from "../engine/models/source.js"
import { ModelStore } from "../engine/models/store.js"
import { ModelPool } from "../engine/pool.js"
import { UpstreamBackend } from "../upstream/backend.js"
import { Provider } from "../upstream/provider.js"
import { folders } from "./home.js"
import { progressBar, say, size } from "./terminal.js"
import { nodeTransport } from "./transport.js"

export function cacheSettings({ cache }: Config): CacheSettings {
  return { folder: folders.cache(), maxBytes: cache.max_gb * 1e9, maxAgeMs: cache.max_days * 86_400_000 }
}

/** The size of a model with all its shards, which are about equal. */
async function fileOf(path: string): Promise<{ bytes: number; modified: number }> {
  const { size: bytes, mtimeMs } = await stat(path)
  return {
    bytes: bytes * Number(/-of-(\d{5})\.gguf$/.exec(path)?.[1] ?? 1),
    modified: Math.floor(mtimeMs / 1000),
  }
}

type LocalBackend = EngineBackend | LlamaServerBackend

const connect: Connect = (baseUrl, apiKey, vision) => {
  const quirks = { ...PRESETS["llama-server"]?.quirks, vision }
  const provider = new Provider(
    { name: "llama-server", protocol: "openai-chat", baseUrl, apiKey, issuer: "llama-server", quirks },
    nodeTransport,
  )
  return new UpstreamBackend(provider, "default")
}

/** Puts the configuration's local models on disk and behind backends. */
export class LocalModels {
  readonly backends = new Map<string, LocalBackend>()
  readonly pool: ModelPool
  readonly #store = new ModelStore(folders.models(), process.env, progressBar)
  /** Where each model was named, for messages. */
  readonly #origins = new Map<string, [origin: string, key: string]>()

  constructor(private readonly config: Config) {
    this.pool = new ModelPool({
      idleMs: config.server.idle_minutes * 60_000,
      maxLoaded: config.server.max_loaded,
      note: say,
    })
  }

  /** `flagged` is the source that `--model` gave, whose relative path starts from the working directory. */
  async addConfigured(configFolder: string, flagged: string | undefined): Promise<void> {
    for (const [name, model] of [...this.config.models]) {
      if (!("gguf" in model)) continue
      const byFlag = flagged !== undefined && name === nameOfSource(flagged)
      this.#origins.set(name, byFlag ? ["--model", ""] : [this.config.origin, `models.${name}.gguf`])
      await this.#blaming(name, () => this.#add(name, model, byFlag ? "." : configFolder))
    }
  }

  /** Loads the default model and the pinned ones. */
  async warm(defaultBackend: unknown): Promise<void> {
    for (const [name, backend] of this.backends) {
      const model = this.config.models.get(name)
      if (backend === defaultBackend || (model && "pin" in model && model.pin))
        await this.#blaming(name, () => backend.warm())
    }
  }

  /** For when nobody named a model: the default one or, where that cannot be had, the starter. */
  async addUnnamed(): Promise<void> {
    const obstacle = await this.#tryDefault()
    if (!obstacle) return
    say(`The default model, ${DEFAULT_MODEL.source}, cannot be used: ${obstacle}.`)
    say(`Serving the starter model, ${STARTER_MODEL.source}, instead. It is too small for coding assistants.`)
    say("To serve another, run: dragoman serve --model hf:OWNER/REPOSITORY:Q4_K_M (or --model FILE.gguf)")
    await this.#addCatchAll(STARTER_MODEL.source, STARTER_MODEL.sampling).catch((error: unknown) => {
      throw new SetupError(`The starter model cannot be used either: ${messageOf(error)}`)
    })
  }

  async #tryDefault(): Promise<string | undefined> {
    const { source, memory } = DEFAULT_MODEL
    if (totalMemory() < memory)
      return `it needs ${size(memory)} of memory, and this machine has ${size(totalMemory())}`
    say(`No model or provider is named, so Dragoman takes its default model, ${source} (2.7 GB).`)
    try {
      await this.#addCatchAll(source)
      return undefined
    } catch (error) {
      const short = error instanceof ProxyError && error.details.code === "out_of_memory"
      if (!(error instanceof HubError) && !short) throw new SetupError(messageOf(error))
      this.config.models.clear()
      this.backends.clear()
      return messageOf(error)
    }
  }

  async #addCatchAll(source: string, settings?: Partial<LocalModelConfig>): Promise<void> {
    const name = nameOfSource(source)
    await this.#add(name, { ...addCatchAllModel(this.config, source), ...settings }, ".")
    await this.backends.get(name)?.warm()
  }

  async #add(name: string, config: LocalModelConfig, base: string): Promise<void> {
    const { path, others = new Map<string, string>() } = await this.#store.obtain(
      parseSource(config.gguf, base),
    )
    const projector = config.mmproj && (await this.#store.obtain(parseSource(config.mmproj, base))).path
    const cache = this.config.cache.disk ? cacheSettings(this.config) : undefined
    const backendFor = async (label: string, file: string): Promise<LocalBackend> => {
      const { bytes, modified } = await fileOf(file)
      if (config.engine === "llama-server") {
        return new LlamaServerBackend(label, { path: file, bytes, config, projector }, modified, {
          pool: this.pool,
          note: say,
          connect,
        })
      }
      return new EngineBackend(label, { path: file, bytes, config, cache }, modified, this.pool, say)
    }
    const main = await backendFor(name, path)
    this.backends.set(name, main)
    // Each model of a folder is served under its file's name as well.
    for (const [other, file] of others) {
      if (this.config.models.has(other)) continue
      this.config.models.set(other, { ...config, aliases: [], pin: false })
      this.backends.set(other, file === path ? main : await backendFor(other, file))
    }
  }

  async #blaming(name: string, work: () => Promise<unknown>): Promise<void> {
    const [origin, key] = this.#origins.get(name) ?? [this.config.origin, `models.${name}`]
    await work().catch((error: unknown) => {
      throw configError(origin, key, messageOf(error))
    })
  }
}
