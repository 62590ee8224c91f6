import { LRUCache } from "lru-cache"
import type { Backend } from "../../backend.js"
import { isCatalogued } from "../../catalog/index.js"
import type { Config } from "../../config/config.js"
import { parseConfiguredSettings } from "../../config/configured-settings.js"
import { configError } from "../../config/errors.js"
import { type Failure, USUAL_FAILURES } from "../../config/schema.js"
import { didYouMean } from "../../config/suggest.js"
import { ProviderBackend } from "../../providers/backend.js"
import type { Provider } from "../../providers/provider.js"
import { ProviderRegistry } from "../../providers/registry.js"
import { RemoteModel } from "../../providers/remote-model.js"
import type { Transport } from "../../providers/transport.js"
import { ROUTE_REASONS, type RouteReason } from "../../telemetry/events.js"
import { Aliases } from "./aliases.js"
import type { ServedModel } from "./chain.js"
import { RoutedConversations } from "./routed-conversations.js"

export interface Entry extends ServedModel {
  fallbacks?: ServedModel[]
  fallbackOn?: Failure[]
  routes?: [RouteReason, Entry][]
}

/** Every name that a configuration serves, and what stands behind it. */
export class Directory {
  readonly models = new Map<string, Entry>()
  readonly providers: ProviderRegistry
  /** The provider that is sent every name which nothing else claims. */
  readonly passThrough?: Provider
  readonly #origin: string
  readonly #aliases = new Aliases<Entry>()
  /** Backends for names that the configuration does not list. Each works out its model's quirks once. */
  readonly #recent = new LRUCache<string, Backend>({ max: 256 })

  /**
   * `local` holds a backend for each local model of the configuration, and may later get another in its place.
   * `earlier` is the directory that this one replaces.
   */
  constructor(
    config: Config,
    transport: Transport,
    local: ReadonlyMap<string, Backend>,
    earlier?: Directory,
  ) {
    this.#origin = config.origin
    this.providers = new ProviderRegistry(config, transport, earlier?.providers)
    for (const [name, model] of config.models) {
      const provider = "provider" in model && this.providers.get(model.provider)
      const remote = provider && new ProviderBackend(new RemoteModel(provider, model.model ?? name, model))
      if (!remote && !local.has(name)) {
        const reason = "a local model needs `dragoman serve`; run that, and name it here as a provider"
        throw configError(config.origin, `models.${name}`, reason)
      }
      const entry: Entry = {
        model: name,
        get backend() {
          return remote || (local.get(name) as Backend)
        },
        price: model.price,
        configured: parseConfiguredSettings(name, model, config.origin),
        fallbackOn: model.fallback_on ?? USUAL_FAILURES,
      }
      this.models.set(name, entry)
      for (const alias of model.aliases) this.#aliases.add(alias, entry)
    }
    // Before the pass-through, which would take a misspelt fallback for one of its own names.
    for (const [name, entry] of this.models) {
      const { fallback = [], route } = config.models.get(name) ?? {}
      entry.fallbacks = fallback.map((other) => this.#otherModel(name, "fallback", other))
      entry.routes = ROUTE_REASONS.flatMap((reason): [RouteReason, Entry][] =>
        route?.[reason] ? [[reason, this.#otherModel(name, `route.${reason}`, route[reason])]] : [],
      )
      if (entry.routes.length > 0)
        entry.routed = this.#routedBefore(entry, earlier) ?? new RoutedConversations()
    }
    this.passThrough = config.passThrough === undefined ? undefined : this.providers.get(config.passThrough)
    this.#addSmallModel(config)
  }

  find(name: string, wildcards: boolean): Entry | undefined {
    const slash = name.indexOf("/")
    const provider =
      slash > 0 && slash < name.length - 1 ? this.providers.get(name.slice(0, slash)) : undefined
    return (
      this.models.get(name) ??
      (provider && this.#entryAt(provider, name.slice(slash + 1))) ??
      this.#aliases.find(name, wildcards) ??
      // Ollama's clients add this tag to a name that has none.
      this.models.get(name.replace(/:latest$/, "")) ??
      (this.passThrough ? this.#entryAt(this.passThrough, name) : this.#atOnlyProvider(name))
    )
  }

  /** What to tell someone who named no model of these. `wrong` is the name that they gave. */
  known(shown: (name: string) => boolean = () => true, wrong = ""): string {
    const withId = (id: string): string[] =>
      [...this.models.keys(), ...[...this.providers.keys()].map((name) => `${name}/${id}`)].filter(shown)
    const slash = wrong.indexOf("/")
    const question = didYouMean(wrong, withId(slash < 0 ? "<id>" : wrong.slice(slash + 1)))
    return `${question}The models are: ${withId("<id>").join(", ") || "none"}`
  }

  /** The model that the configuration names under `key`. */
  named(name: string, key: string, wildcards = false): Entry {
    const entry = this.find(name, wildcards)
    if (entry) return entry
    throw configError(this.#origin, key, `"${name}" is not a model. ${this.known(undefined, name)}`)
  }

  /** Claude's clients ask for a Haiku model for background work. A user's own alias for Haiku still wins. */
  #addSmallModel({ server, models }: Config): void {
    if (server.small_model === undefined) return
    const small = this.named(server.small_model, "server.small_model")
    const aliases = [...models.values()].flatMap((model) => model.aliases)
    if (!aliases.some((alias) => alias.includes("haiku"))) this.#aliases.add("claude-*haiku*", small)
  }

  /** The model that `key` in the table of the model `name` refers to. */
  #otherModel(name: string, key: string, other: string): Entry {
    const target = this.named(other, `models.${name}.${key}`)
    if (target.model !== name) return target
    throw configError(this.#origin, `models.${name}.${key}`, `"${other}" is this model itself`)
  }

  /** The conversations that this model's routes had moved, if the routes still lead to the caches that hold them. */
  #routedBefore(
    { model, routes = [] }: Entry,
    earlier: Directory | undefined,
  ): RoutedConversations | undefined {
    const before = earlier?.models.get(model)
    const targetsBefore = new Map(before?.routes)
    const isUnchanged = routes.every(([reason, { backend }]) => {
      const { owner } = backend.id
      const sameProvider = this.providers.get(owner) === earlier?.providers.get(owner)
      return sameProvider && backend.name === targetsBefore.get(reason)?.backend.name
    })
    return isUnchanged ? before?.routed : undefined
  }

  /**
   * A vendor's own id, such as `gpt-4o`, if just one provider has it. Only the catalogue counts, because a name must
   * not change its meaning when a provider's list arrives.
   */
  #atOnlyProvider(id: string): Entry | undefined {
    const [only, another] = [...this.providers.values()].filter(
      ({ config }) => config.preset && !config.missingKey && isCatalogued(config, id),
    )
    return only && !another ? this.#entryAt(only, id) : undefined
  }

  #entryAt(provider: Provider, id: string): Entry {
    const key = `${provider.config.name}/${id}`
    const backend = this.#recent.get(key) ?? new ProviderBackend(new RemoteModel(provider, id))
    this.#recent.set(key, backend)
    return { model: backend.name, backend }
  }
}
