import { ProxyError, toProxyError } from "../../adapters/internal/errors.js"
import type { EmbeddingRequest, InternalRequest, RerankRequest } from "../../adapters/internal/request.js"
import type { EmbeddingResponse, Ranking, StreamChunk } from "../../adapters/internal/response.js"
import type { LocalModel, ModelCard } from "../../adapters/routes.js"
import type { Backend, LocalModelStatus, RequestContext } from "../backend.js"
import { isStateOf, listStates } from "./cache/files.js"
import type { Loadable, ModelPool, Running } from "./pool/pool.js"
import { EngineProcess } from "./process/engine-process.js"
import type { LoadOptions, Methods, ModelFacts, Outline } from "./process/protocol.js"

interface Loaded extends Running {
  facts: ModelFacts
  process: EngineProcess
}

/** One GGUF model in the embedded engine. */
export class EngineBackend implements Backend {
  readonly name: string
  readonly isLocal = true
  readonly #model: Loadable<Loaded>
  /** From the last time that it was loaded, or else from its file's header. */
  #facts?: Outline

  constructor(
    name: string,
    private readonly options: LoadOptions,
    /** When its file was written, in Unix time. */
    private readonly created: number,
    private readonly pool: ModelPool,
    private readonly note: (message: string) => void,
  ) {
    this.name = `local/${name}`
    this.#model = {
      name,
      bytes: options.bytes,
      pinned: options.config.pin ?? false,
      load: () => this.#load(),
    }
  }

  /** Loads it now. */
  warm(): Promise<ModelFacts> {
    return this.pool.use(this.#model, undefined, async ({ facts }) => facts)
  }

  async *generate(request: InternalRequest, context: RequestContext): AsyncIterable<StreamChunk[]> {
    const { caller, strict, traced = false } = context
    const { instance, release } = await this.pool.lease(this.#model, context)
    try {
      yield* instance.process.generate({ request, caller: caller.id, strict, watched: traced }, context)
    } finally {
      release(request.settings.keepAlive)
    }
  }

  countTokens(request: InternalRequest, context: RequestContext): Promise<number> {
    return this.#call("count", request, context)
  }

  embed(request: EmbeddingRequest, context: RequestContext): Promise<EmbeddingResponse> {
    return this.#call("embed", request, context)
  }

  rerank({ query, documents }: RerankRequest, context: RequestContext): Promise<Ranking> {
    return this.#call("rerank", { query, documents }, context)
  }

  local(context: RequestContext): LocalModel {
    return {
      tokenize: (text, options) => this.#call("tokenize", { text, ...options }, context),
      detokenize: (tokens) => this.#call("detokenize", tokens, context),
      render: (request) => this.#call("render", request, context),
      properties: () => this.warm(),
    }
  }

  setLoaded(loaded: boolean): Promise<void> {
    return this.pool.setLoaded(this.#model, loaded)
  }

  retire(): Promise<void> {
    return this.pool.retire(this.#model)
  }

  async status(): Promise<LocalModelStatus> {
    const { cache, path } = this.options
    const states = cache && (await listStates(cache.folder))
    const own = states?.filter((state) => isStateOf(state, path))
    return { ...this.pool.statusOf(this.#model), cacheBytes: own?.reduce((sum, { bytes }) => sum + bytes, 0) }
  }

  async describe(thorough: boolean): Promise<Omit<ModelCard, "name">> {
    if (thorough && !this.#facts) {
      const child = new EngineProcess(this.note)
      const outline = await child.call("inspect", this.options).finally(() => child.kill())
      this.#facts ??= outline
    }
    const { contextSize = this.options.config.context, architecture, capabilities } = this.#facts ?? {}
    return {
      owner: "local",
      created: this.created,
      sizeBytes: this.options.bytes,
      contextSize,
      architecture,
      capabilities,
      loaded: this.pool.stateOf(this.#model),
    }
  }

  #call<Name extends keyof Methods>(
    method: Name,
    params: Parameters<Methods[Name]>[0],
    context: RequestContext,
  ): Promise<ReturnType<Methods[Name]>> {
    return this.pool.use(this.#model, context, ({ process }) => process.call(method, params, context))
  }

  async #load(): Promise<Loaded> {
    const child = new EngineProcess(this.note)
    const facts = await child.call("load", this.options).catch((thrown: unknown) => {
      child.kill()
      const { message, details } = toProxyError(thrown)
      throw new ProxyError("internal", `${this.options.path} could not be loaded: ${message}`, details)
    })
    this.#facts = facts
    const shape = facts.capabilities.includes("completion")
      ? `${facts.sequences} × ${facts.contextSize} tokens`
      : "encoder"
    this.note(`Loaded ${this.#model.name} on ${facts.device}; ${shape}; process ${child.pid}`)
    return {
      facts,
      process: child,
      get alive() {
        return child.alive
      },
      close: () => child.close(),
    }
  }
}
