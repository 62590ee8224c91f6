import { ProxyError } from "../../adapters/internal/errors.js"
import type { Catalog, ModelCard } from "../../adapters/routes.js"
import type { Backend } from "../backend.js"
import type { Config } from "../config/config.js"
import { configError } from "../config/errors.js"
import { UpstreamBackend } from "../upstream/backend.js"
import { Provider } from "../upstream/provider.js"
import type { Transport } from "../upstream/transport.js"
import { Aliases } from "./aliases.js"

export interface Resolved {
  /** The name that the reply echoes. */
  name: string
  backend: Backend
}

const NAME_LIMIT = 512
/** What a pass-through provider is asked for when nobody named a model. Servers of one model ignore it. */
const UNNAMED = "default"

/** Finds the backend behind a model name. */
export class Router implements Catalog {
  readonly #models = new Map<string, Backend>()
  readonly #providers = new Map<string, Provider>()
  readonly #aliases = new Aliases<Backend>()
  readonly #passThrough?: Provider
  readonly #default?: string

  /** `local` holds a backend for each local model of the configuration. */
  constructor(config: Config, transport: Transport, local: ReadonlyMap<string, Backend>) {
    for (const [name, provider] of config.providers)
      this.#providers.set(name, new Provider(provider, transport))
    for (const [name, model] of config.models) {
      const provider = "provider" in model && this.#providers.get(model.provider)
      const backend = provider ? new UpstreamBackend(provider, model.model ?? name, model) : local.get(name)
      if (!backend) throw configError(config.origin, `models.${name}`, "local models cannot run here")
      this.#models.set(name, backend)
      for (const alias of model.aliases) this.#aliases.add(alias, backend)
    }
    this.#passThrough = config.passThrough === undefined ? undefined : this.#providers.get(config.passThrough)
    const [first] = this.#models.keys()
    this.#default = config.server.default_model ?? (this.#passThrough ? UNNAMED : first)
    if (this.#default && !this.#find(this.#default, true)) {
      throw configError(
        config.origin,
        "server.default_model",
        `"${this.#default}" is not a model. ${this.#known()}`,
      )
    }
  }

  /** A wildcard never serves embeddings: vectors from a model that was not asked for would poison an index. */
  resolve(asked: string | undefined, purpose: "generate" | "embed" = "generate"): Resolved {
    const name = asked ?? this.#default
    if (name === undefined) {
      throw new ProxyError("invalid-request", `model: is required. ${this.#known()}`, { param: "model" })
    }
    if (name.length > NAME_LIMIT) {
      throw new ProxyError("invalid-request", `model: is longer than ${NAME_LIMIT} characters`, {
        param: "model",
      })
    }
    const backend = this.#find(name, purpose === "generate")
    if (backend) return { name, backend }
    throw new ProxyError("not-found", `model: "${name}" is not served here. ${this.#known()}`, {
      param: "model",
      code: "model_not_found",
    })
  }

  async list(): Promise<ModelCard[]> {
    const names = new Set([...this.#models.keys(), ...((await this.#passThrough?.modelNames()) ?? [])])
    return Promise.all([...names].map((name) => this.find(name, false)))
  }

  async find(asked: string | undefined, thorough = true): Promise<ModelCard> {
    const { name, backend } = this.resolve(asked)
    return { ...(await backend.describe(thorough)), name }
  }

  async setLoaded(name: string, loaded: boolean): Promise<void> {
    await this.resolve(name).backend.setLoaded?.(loaded)
  }

  #find(name: string, wildcards: boolean): Backend | undefined {
    const slash = name.indexOf("/")
    const provider =
      slash > 0 && slash < name.length - 1 ? this.#providers.get(name.slice(0, slash)) : undefined
    return (
      this.#models.get(name) ??
      (provider && new UpstreamBackend(provider, name.slice(slash + 1))) ??
      this.#aliases.find(name, wildcards) ??
      // Ollama's clients add this tag to a name that has none.
      this.#models.get(name.replace(/:latest$/, "")) ??
      (this.#passThrough && new UpstreamBackend(this.#passThrough, name))
    )
  }

  #known(): string {
    const names = [...this.#models.keys(), ...[...this.#providers.keys()].map((name) => `${name}/<id>`)]
    return `The models are: ${names.join(", ")}`
  }
}
