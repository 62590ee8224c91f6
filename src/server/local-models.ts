import { messageOf } from "../../adapters/internal/errors.js"
import { omit } from "../../adapters/util/json.js"
import type { Config } from "../config/config.js"
import { configError, SetupError } from "../config/errors.js"
import { addCatchAllModel, nameOfSource } from "../config/flags.js"
import { type LocalModelConfig, localModelSchema } from "../config/schema.js"
import { EngineBackend } from "../engine/backend.js"
import { isOutOfMemory, totalMemory } from "../engine/memory.js"
import { requireEngine } from "../engine/process/engine-process.js"
import { withTemplateText } from "../engine/prompt/template-file.js"
import type { Router } from "../gateway/routing/router.js"
import { DEFAULT_MODEL, STARTER_MODEL } from "../models/default-models.js"
import { PATCHES_ADVICE } from "../models/external/ollama.js"
import { statModel } from "../models/gguf-files.js"
import { HubError } from "../models/hub.js"
import type { ModelFiles } from "../models/manifest.js"
import { parseSource } from "../models/source.js"
import { cacheSettings } from "./cache-expiry.js"
import type { LocalEngine } from "./local-engine.js"
import { openModelStore } from "./model-store.js"
import { say, size } from "./terminal.js"

/** The keys of a model that only the gateway reads. A change to one leaves the model loaded. */
const GATEWAY_KEYS = [
  "aliases",
  "fallback",
  "fallback_on",
  "route",
  "defaults",
  "overrides",
  "extra_body",
  "price",
] as const

/** The keys that name a file which is loaded beside the model's own. */
type CompanionKey = "mmproj" | "draft"

class CompanionError extends SetupError {
  constructor(
    readonly key: CompanionKey,
    cause: unknown,
  ) {
    super(messageOf(cause))
  }
}

/** Downloads one configuration's local models if need be, and makes a backend for each. */
export class LocalModels {
  readonly backends = new Map<string, EngineBackend>()
  /** Keyed by every setting that affects loading. A reload reuses a backend with the same key, so it stays loaded. */
  readonly #byLoadSettings = new Map<string, EngineBackend>()
  readonly #earlier: ReadonlyMap<string, EngineBackend>
  /** The model that `addUnnamed` chose, which a reload keeps. */
  #unnamed?: [source: string, settings?: Partial<LocalModelConfig>]
  readonly #pulled = new Set<string>()
  readonly #store = openModelStore()
  /** The file and key, or the flag, that named each model. Error messages cite it. */
  readonly #origins = new Map<string, [origin: string, key: string]>()

  constructor(
    private readonly config: Config,
    private readonly engine: LocalEngine,
    /** From the command line, for every model. */
    private readonly overrides: Partial<LocalModelConfig>,
    earlier?: LocalModels,
  ) {
    this.#earlier = earlier ? earlier.#byLoadSettings : new Map()
    this.#unnamed = earlier ? earlier.#unnamed : undefined
  }

  /** `flagged` is the source that `--model` gave, whose relative path starts from the working directory. */
  async addConfigured(configFolder: string, flagged: string | undefined): Promise<void> {
    for (const [name, model] of [...this.config.models]) {
      if (!("gguf" in model)) continue
      // Checked first, so that gigabytes are not downloaded in vain.
      requireEngine()
      const byFlag = flagged !== undefined && name === nameOfSource(flagged)
      this.#origins.set(name, byFlag ? ["--model", ""] : [this.config.origin, `models.${name}.gguf`])
      await this.#asConfigError(name, () => this.#add(name, model, byFlag ? "." : configFolder))
    }
  }

  /** Adds the models that clients have pulled. One that has since gone is left out, and is not fetched again. */
  async addPulled(pulled: ReadonlyMap<string, string>): Promise<void> {
    for (const [name, gguf] of pulled) {
      if (this.config.models.has(name)) continue
      try {
        requireEngine()
        const source = parseSource(gguf, ".")
        if (source.kind === "hub" && !(await this.#store.locate(source))) continue
        const model = localModelSchema.parse({ gguf })
        await this.#add(name, model, ".")
        this.config.models.set(name, model)
        this.#pulled.add(name)
      } catch (error) {
        say(`The pulled model ${name} is not served: ${messageOf(error)}`)
      }
    }
  }

  /** Loads the default model and the pinned ones. */
  async warm({ directory, defaultModel = "" }: Router): Promise<void> {
    const defaultBackend = directory.find(defaultModel, true)?.backend
    for (const [name, backend] of this.backends) {
      // A pulled model that cannot load must not keep the server from starting.
      if (this.#pulled.has(name)) continue
      const model = this.config.models.get(name)
      if (backend === defaultBackend || (model && "pin" in model && model.pin))
        await this.#asConfigError(name, () => this.#explainingOllama(name, backend.warm()))
    }
  }

  /** Reads the header of each new model, so that a reload refuses a bad file before it unloads the old model. */
  async inspect(): Promise<void> {
    const old = new Set(this.#earlier.values())
    for (const [name, backend] of this.backends)
      if (!old.has(backend) && !this.#pulled.has(name))
        await this.#asConfigError(name, () => this.#explainingOllama(name, backend.describe(true)))
  }

  retireAllBut(next: LocalModels | undefined): void {
    const kept = new Set(next?.backends.values())
    for (const backend of this.#byLoadSettings.values()) if (!kept.has(backend)) void backend.retire()
  }

  /** For a configuration that names no model: adds the default model or, if that cannot be used, the starter. */
  async addUnnamed(): Promise<void> {
    requireEngine()
    if (this.#unnamed) return this.#addCatchAll(...this.#unnamed)
    const problem = await this.#tryDefault()
    if (!problem) return
    say(`The default model, ${DEFAULT_MODEL.source}, cannot be used: ${problem}.`)
    say(`Serving the starter model, ${STARTER_MODEL.source}, instead. It is too small for coding assistants.`)
    say("To serve another, run: dragoman serve --model hf:OWNER/REPOSITORY:Q4_K_M (or --model FILE.gguf)")
    await this.#addCatchAll(STARTER_MODEL.source, STARTER_MODEL.sampling).catch((error: unknown) => {
      throw new SetupError(`The starter model cannot be used either: ${messageOf(error)}`)
    })
  }

  async #tryDefault(): Promise<string | undefined> {
    const { source, memory, downloadBytes } = DEFAULT_MODEL
    if (totalMemory() < memory)
      return `it needs ${size(memory)} of memory, and this machine has ${size(totalMemory())}`
    say(
      `No model or provider is named, so Dragoman takes its default model, ${source} (${size(downloadBytes)}).`,
    )
    try {
      await this.#addCatchAll(source)
      return undefined
    } catch (error) {
      if (!(error instanceof HubError) && !isOutOfMemory(error)) throw new SetupError(messageOf(error))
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

  async #add(name: string, given: LocalModelConfig, base: string): Promise<void> {
    const config = await withTemplateText({ ...given, ...this.overrides }, base)
    const files = await this.#store.obtainModel(parseSource(config.gguf, base))
    const { path, others = new Map<string, string>() } = files
    const named = await this.#obtainCompanion(config, "mmproj", base)
    const projector = named ? (named.projector ?? named.path) : files.projector
    const draftPath = (await this.#obtainCompanion(config, "draft", base))?.path
    const draftStamp = draftPath && (await statModel(draftPath))
    const cache = this.config.cache.disk ? cacheSettings(this.config) : undefined
    const backendFor = async (label: string, file: string): Promise<EngineBackend> => {
      const { bytes, modified } = await statModel(file)
      const loading = omit(config, GATEWAY_KEYS)
      const key = JSON.stringify([
        label,
        file,
        modified,
        projector,
        draftStamp,
        cache,
        Object.entries(loading).sort(),
      ])
      const options = { path: file, bytes, projector, draftPath, config, cache }
      const { pool, spare } = this.engine
      const backend = this.#earlier.get(key) ?? new EngineBackend(label, options, modified, pool, spare, say)
      this.#byLoadSettings.set(key, backend)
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

  async #obtainCompanion(
    config: LocalModelConfig,
    key: CompanionKey,
    base: string,
  ): Promise<ModelFiles | undefined> {
    const source = config[key]
    if (typeof source !== "string") return undefined
    try {
      return await this.#store.obtain(parseSource(source, base))
    } catch (error) {
      throw new CompanionError(key, error)
    }
  }

  /** A header shows only some of the models that need Ollama's patches. The others fail here. */
  async #explainingOllama(name: string, loading: Promise<unknown>): Promise<void> {
    await loading.catch((error: unknown) => {
      const model = this.config.models.get(name)
      const isOllamas = model && "gguf" in model && model.gguf.startsWith("ollama:")
      throw isOllamas && !isOutOfMemory(error)
        ? new SetupError(`${messageOf(error)}. ${PATCHES_ADVICE}`)
        : error
    })
  }

  async #asConfigError(name: string, work: () => Promise<unknown>): Promise<void> {
    const [origin, key] = this.#origins.get(name) ?? [this.config.origin, `models.${name}`]
    await work().catch((error: unknown) => {
      const faultyKey = error instanceof CompanionError ? `models.${name}.${error.key}` : key
      throw configError(origin, faultyKey, messageOf(error))
    })
  }
}
