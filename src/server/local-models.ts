import { stat } from "node:fs/promises"
import { messageOf, ProxyError } from "../../adapters/internal/errors.js"
import { omit } from "../../adapters/util/json.js"
import type { Config } from "../config/config.js"
import { configError, SetupError } from "../config/errors.js"
import { addCatchAllModel, nameOfSource } from "../config/flags.js"
import type { LocalModelConfig } from "../config/schema.js"
import { EngineBackend } from "../engine/backend.js"
import type { CacheSettings } from "../engine/cache/files.js"
import { DEFAULT_MODEL, STARTER_MODEL } from "../engine/defaults.js"
import { totalMemory } from "../engine/memory.js"
import { requireEngine } from "../engine/process/engine-process.js"
import { LlamaServerBackend } from "../engine/runners/llama-server/backend.js"
import type { Router } from "../gateway/routing/router.js"
import { HubError } from "../models/hub.js"
import { parseSource } from "../models/source.js"
import { ModelStore } from "../models/store.js"
import { folders } from "./home.js"
import type { LocalEngine } from "./local-engine.js"
import { progressBar, say, size } from "./terminal.js"

function cacheSettings({ cache }: Config): CacheSettings {
  return { folder: folders.cache(), maxBytes: cache.max_gb * 1e9, maxAgeMs: cache.max_days * 86_400_000 }
}

/** The size of a model with all its shards, which are about equal. */
export async function fileOf(path: string): Promise<{ bytes: number; modified: number }> {
  const { size: bytes, mtimeMs } = await stat(path)
  return {
    bytes: bytes * Number(/-of-(\d{5})\.gguf$/.exec(path)?.[1] ?? 1),
    modified: Math.floor(mtimeMs / 1000),
  }
}

type LocalBackend = EngineBackend | LlamaServerBackend

/** Puts the configuration's local models on disk and behind backends. */
export class LocalModels {
  readonly backends = new Map<string, LocalBackend>()
  /** By all that decides how a model is loaded, so that an edit elsewhere leaves it in memory. */
  readonly #made = new Map<string, LocalBackend>()
  readonly #earlier: ReadonlyMap<string, LocalBackend>
  /** What `addUnnamed` settled on. */
  #unnamed?: [source: string, settings?: Partial<LocalModelConfig>]
  readonly #store = new ModelStore(folders.models(), process.env, progressBar)
  /** Where each model was named, for messages. */
  readonly #origins = new Map<string, [origin: string, key: string]>()

  constructor(
    private readonly config: Config,
    private readonly engine: LocalEngine,
    earlier?: LocalModels,
  ) {
    this.#earlier = earlier ? earlier.#made : new Map()
    this.#unnamed = earlier ? earlier.#unnamed : undefined
  }

  /** `flagged` is the source that `--model` gave, whose relative path starts from the working directory. */
  async addConfigured(configFolder: string, flagged: string | undefined): Promise<void> {
    for (const [name, model] of [...this.config.models]) {
      if (!("gguf" in model)) continue
      // Before gigabytes are downloaded for it.
      if (model.engine !== "llama-server") requireEngine()
      const byFlag = flagged !== undefined && name === nameOfSource(flagged)
      this.#origins.set(name, byFlag ? ["--model", ""] : [this.config.origin, `models.${name}.gguf`])
      await this.#blaming(name, () => this.#add(name, model, byFlag ? "." : configFolder))
    }
  }

  /** Loads the default model and the pinned ones. */
  async warm({ directory, defaultModel = "" }: Router): Promise<void> {
    const defaultBackend = directory.find(defaultModel, true)?.backend
    for (const [name, backend] of this.backends) {
      const model = this.config.models.get(name)
      if (backend === defaultBackend || (model && "pin" in model && model.pin))
        await this.#blaming(name, () => backend.warm())
    }
  }

  /** Reads the header of each new model, so that a file which is none is refused before the old model goes. */
  async inspect(): Promise<void> {
    const old = new Set(this.#earlier.values())
    for (const [name, backend] of this.backends)
      if (!old.has(backend)) await this.#blaming(name, () => backend.describe(true))
  }

  retireAllBut(next: LocalModels | undefined): void {
    const kept = new Set(next?.backends.values())
    for (const backend of this.#made.values()) if (!kept.has(backend)) void backend.retire()
  }

  /** For when nobody named a model: the default one or, where that cannot be had, the starter. */
  async addUnnamed(): Promise<void> {
    requireEngine()
    if (this.#unnamed) return this.#addCatchAll(...this.#unnamed)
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
    this.#unnamed = [source, settings]
  }

  async #add(name: string, config: LocalModelConfig, base: string): Promise<void> {
    const { path, others = new Map<string, string>() } = await this.#store.obtain(
      parseSource(config.gguf, base),
    )
    const projector = config.mmproj && (await this.#store.obtain(parseSource(config.mmproj, base))).path
    const cache = this.config.cache.disk ? cacheSettings(this.config) : undefined
    const backendFor = async (label: string, file: string): Promise<LocalBackend> => {
      const { bytes, modified } = await fileOf(file)
      const { pool, connect } = this.engine
      const loading = omit(config, ["aliases", "fallback", "fallback_on"])
      const mark = JSON.stringify([label, file, modified, projector, cache, Object.entries(loading).sort()])
      const options = { path: file, bytes, config }
      const backend =
        this.#earlier.get(mark) ??
        (config.engine === "llama-server"
          ? new LlamaServerBackend(label, { ...options, projector }, modified, { pool, connect, note: say })
          : new EngineBackend(label, { ...options, cache }, modified, pool, say))
      this.#made.set(mark, backend)
      return backend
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
