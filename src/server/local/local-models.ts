import { isDeepStrictEqual } from "node:util"
import { messageOf, ProxyError } from "../../../adapters/internal/errors.js"
import type { LocalBackend } from "../../backend.js"
import type { Config } from "../../config/config.js"
import { configError, type SetupError } from "../../config/errors.js"
import { addCatchAllModel, localSettings, nameOfSource, type ServeFlags } from "../../config/flags.js"
import { isEngineModel, localModelSchema } from "../../config/schema.js"
import { isOutOfMemory } from "../../engine/memory.js"
import type { Router } from "../../gateway/routing/router.js"
import { PATCHES_ADVICE } from "../../models/external/ollama.js"
import type { ModelStore } from "../../models/store.js"
import { openModelStore } from "../model-store.js"
import { progressBar, say } from "../terminal.js"
import { AwaitedBackend } from "./awaited-backend.js"
import { BackendFactory, type LocalTable } from "./backend-factory.js"
import { loadDefaultModel, type UnnamedModel } from "./default-model.js"
import type { LocalEngine } from "./local-engine.js"
import { CompanionError, needsDownload } from "./model-files.js"

/** The local models of one configuration. One that is missing or still downloading holds up no other. */
export class LocalModels {
  readonly backends = new Map<string, LocalBackend>()
  /** Called when a model's files have arrived after start-up. */
  onArrival?: () => void
  private readonly factory: BackendFactory
  /** The models of the configuration that this one replaces. Absent at start-up. */
  readonly #earlier?: { backends: ReadonlyMap<string, LocalBackend>; tables: ReadonlyMap<string, LocalTable> }
  /** The tables of `[models]`, and the model of `--model`. Those that clients pulled are not among them. */
  readonly #configured = new Map<string, LocalTable>()
  /** The model that `addUnnamed` chose, which a reload keeps. */
  private unnamed?: UnnamedModel
  readonly #store = openModelStore()

  constructor(
    private readonly config: Config,
    engine: LocalEngine,
    private readonly flags: ServeFlags,
    /** What is being served, which may have no local model. Absent at start-up. */
    running?: { local?: LocalModels },
  ) {
    const earlier = running?.local
    this.factory = new BackendFactory(config, engine, localSettings(flags), earlier?.factory)
    this.#earlier = running && {
      backends: earlier?.backends ?? new Map(),
      tables: earlier ? earlier.#configured : new Map(),
    }
    this.unnamed = earlier?.unnamed
  }

  async addConfigured(configFolder: string): Promise<void> {
    for (const [name, table] of [...this.config.models]) {
      if ("provider" in table) continue
      this.#configured.set(name, table)
      // A relative path in `--model` starts from the working directory.
      const base = this.#isFromFlag(name) ? "." : configFolder
      this.backends.set(name, await this.#backendOf(name, table, base))
    }
  }

  /** Adds the models that clients have pulled. One that has since gone is left out, and is not fetched again. */
  async addPulled(pulled: ReadonlyMap<string, string>): Promise<void> {
    for (const [name, gguf] of pulled) {
      if (this.config.models.has(name) || (await needsDownload(this.#store, { gguf }))) continue
      try {
        const table = localModelSchema.parse({ gguf })
        this.backends.set(name, await this.#make(name, table, "."))
        this.config.models.set(name, table)
      } catch (error) {
        say(`The pulled model ${name} is not served: ${messageOf(error)}`)
      }
    }
  }

  /** For a configuration that names no model. */
  async addUnnamed(): Promise<void> {
    const load = async (model: UnnamedModel): Promise<void> => {
      this.config.models.clear()
      const table = { ...addCatchAllModel(this.config, model.source), ...model.settings }
      const backend = await this.#make(nameOfSource(model.source), table, ".")
      await backend.setLoaded(true)
      this.backends.set(nameOfSource(model.source), backend)
      this.unnamed = model
    }
    await (this.unnamed ? load(this.unnamed) : loadDefaultModel(load))
  }

  /**
   * Starts the downloads, and loads the default model and the pinned ones. It waits for a download, or fails, only
   * for a model without which the server would be of no use.
   */
  async start({ directory, defaultModel = "" }: Router): Promise<void> {
    const backendOf = (name: string): unknown => directory.find(name, true)?.backend
    const { needs } = this.flags
    const isAlone = directory.models.size === 1 && directory.providers.size === 0
    for (const [name, table] of this.#configured) {
      const backend = this.backends.get(name) as LocalBackend
      // A command is started by its first request.
      const preloads = table.pin || (isEngineModel(table) && backend === backendOf(defaultModel))
      const load = (): Promise<void> | undefined =>
        preloads ? this.#loading(name, (this.backends.get(name) as LocalBackend).setLoaded(true)) : undefined
      const isNeeded = needs !== undefined && backend === backendOf(needs === true ? defaultModel : needs)
      const isEssential = !this.#earlier && (isAlone || isNeeded || this.#isFromFlag(name))
      if (isEssential) {
        if (backend instanceof AwaitedBackend) await backend.obtain(progressBar)
        await load()
      } else if (backend instanceof AwaitedBackend) void this.#obtainInBackground(name, backend, load)
      else await load()?.catch((error: unknown) => sayUnavailable(name, error))
    }
    this.factory.prepareCommands()
  }

  /** Reads the header of each new model, so that a reload refuses a bad file before it unloads the old model. */
  async inspect(): Promise<void> {
    const old = new Set(this.#earlier?.backends.values())
    for (const [name, backend] of this.backends)
      if (this.#configured.has(name) && !old.has(backend)) await this.#loading(name, backend.describe(true))
  }

  retireAllBut(next: LocalModels | undefined): void {
    for (const backend of this.backends.values()) if (backend instanceof AwaitedBackend) backend.cancel()
    this.factory.retireAllBut(next?.factory)
  }

  /**
   * An edit that would break a model is refused, and a model that works goes on serving until its successor has been
   * downloaded. In every other case, a model whose files are not there gets a stand-in.
   */
  async #backendOf(name: string, table: LocalTable, base: string): Promise<LocalBackend> {
    const make = (store?: ModelStore): Promise<LocalBackend> =>
      this.#make(name, table, base, store).catch((error: unknown) => {
        throw this.#citeSource(name, error)
      })
    const isEdited = this.#earlier && !isDeepStrictEqual(this.#earlier.tables.get(name), table)
    const before = this.#earlier?.backends.get(name)
    if (isEdited && before && !(before instanceof AwaitedBackend)) return make()
    const awaited = new AwaitedBackend(
      name,
      table.context,
      (progress, signal) => make(openModelStore(progress, signal)),
      (backend) => {
        this.backends.set(name, backend)
        this.onArrival?.()
      },
    )
    if (await needsDownload(this.#store, table)) return awaited
    if (isEdited) return make()
    return awaited.obtain(progressBar).catch(() => awaited)
  }

  async #make(name: string, table: LocalTable, base: string, store = this.#store): Promise<LocalBackend> {
    const { main, others = [] } = await this.factory.make(name, table, base, store)
    for (const [other, backend] of others) {
      this.config.models.set(other, { ...table, aliases: [], pin: false })
      this.backends.set(other, backend)
    }
    return main
  }

  async #obtainInBackground(
    name: string,
    backend: AwaitedBackend,
    load: () => Promise<void> | undefined,
  ): Promise<void> {
    if (backend.failure) return sayUnavailable(name, backend.failure.error)
    say(`Downloading the model ${name}. The others are served meanwhile, and dragoman ps shows its progress.`)
    try {
      await backend.obtain()
      say(`The model ${name} has been downloaded.`)
      await load()
    } catch (error) {
      if (!backend.isCancelled) sayUnavailable(name, error)
    }
  }

  /** A header shows only some of the models that need Ollama's patches. The others fail as they load. */
  async #loading(name: string, work: Promise<unknown>): Promise<void> {
    await work.catch((error: unknown) => {
      const mayNeedPatches = this.#configured.get(name)?.gguf?.startsWith("ollama:") && !isOutOfMemory(error)
      throw this.#citeSource(name, mayNeedPatches ? `${messageOf(error)}. ${PATCHES_ADVICE}` : error)
    })
  }

  /** An error that cites the flag, or the file and key, that named the model. */
  #citeSource(name: string, error: unknown): SetupError {
    if (this.#isFromFlag(name)) return configError("--model", "", messageOf(error))
    const own =
      error instanceof ProxyError && "command" in (this.#configured.get(name) ?? {}) ? "command" : "gguf"
    const key = error instanceof CompanionError ? error.key : own
    return configError(this.config.origin, `models.${name}.${key}`, messageOf(error))
  }

  #isFromFlag(name: string): boolean {
    return this.flags.model !== undefined && name === nameOfSource(this.flags.model)
  }
}

function sayUnavailable(name: string, error: unknown): void {
  for (const line of `The model ${name} is unavailable. ${messageOf(error)}`.split("\n")) say(line)
}
