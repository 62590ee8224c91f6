import { ProxyError, toProxyError } from "../../adapters/internal/errors.js"
import type { EmbeddingRequest, InternalRequest, RerankRequest } from "../../adapters/internal/request.js"
import type { EmbeddingResponse, Ranking, StreamChunk } from "../../adapters/internal/response.js"
import type { LocalModel, ModelCard } from "../../adapters/routes.js"
import type { Backend, LocalModelStatus, RequestContext } from "../backend.js"
import { isStateOf, listStates } from "./cache/files.js"
import type { LoadedModelInfo, LoadOptions, ModelInfo } from "./model.js"
import type { ModelPool } from "./pool/pool.js"
import type { ModelInstance, PooledModel } from "./pool/pooled-model.js"
import { EngineProcess } from "./process/engine-process.js"
import type { Methods } from "./process/protocol.js"

interface EngineInstance extends ModelInstance {
  info: LoadedModelInfo
  process: EngineProcess
}

/** One GGUF model in the embedded engine. Each call leases the model's process from the pool. */
export class EngineBackend implements Backend {
  readonly name: string
  readonly isLocal = true
  readonly #model: PooledModel<EngineInstance>
  /** From the last time that it was loaded, or else from its file's header. */
  #info?: ModelInfo

  constructor(
    name: string,
    private readonly options: LoadOptions,
    /** When its file was written, in Unix time. */
    private readonly created: number,
    private readonly pool: ModelPool,
    private readonly log: (message: string) => void,
  ) {
    this.name = `local/${name}`
    this.#model = {
      name,
      bytes: options.bytes,
      pinned: options.config.pin ?? false,
      load: () => this.#load(),
    }
  }

  /** Loads the model now. */
  warm(): Promise<LoadedModelInfo> {
    return this.pool.use(this.#model, undefined, async ({ info }) => info)
  }

  async *generate(request: InternalRequest, context: RequestContext): AsyncIterable<StreamChunk[]> {
    const { caller, strict, traced } = context
    const { instance, release } = await this.pool.lease(this.#model, context)
    try {
      yield* instance.process.generate({ request, caller: caller.id, strict, traced }, context)
    } finally {
      release(request.settings.keepAlive)
    }
  }

  countTokens(request: InternalRequest, context: RequestContext): Promise<number> {
    return this.#call("countTokens", request, context)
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

  retire(): void {
    this.pool.retire(this.#model)
  }

  async status(): Promise<LocalModelStatus> {
    const { cache, path } = this.options
    const states = cache && (await listStates(cache.folder))
    const own = states?.filter((state) => isStateOf(state, path))
    return { ...this.pool.statusOf(this.#model), cacheBytes: own?.reduce((sum, { bytes }) => sum + bytes, 0) }
  }

  async describe(thorough: boolean): Promise<Omit<ModelCard, "name">> {
    if (thorough && !this.#info) {
      const child = new EngineProcess(this.log)
      const fromHeader = await child.call("readInfo", this.options).finally(() => child.kill())
      this.#info ??= fromHeader
    }
    const { contextSize = this.options.config.context, architecture, capabilities } = this.#info ?? {}
    return {
      owner: "local",
      created: this.created,
      sizeBytes: this.options.bytes,
      contextSize,
      architecture,
      capabilities,
      loaded: this.pool.loadedStateOf(this.#model),
    }
  }

  #call<Name extends keyof Methods>(
    method: Name,
    params: Parameters<Methods[Name]>[0],
    context: RequestContext,
  ): Promise<ReturnType<Methods[Name]>> {
    return this.pool.use(this.#model, context, ({ process }) => process.call(method, params, context))
  }

  async #load(): Promise<EngineInstance> {
    const child = new EngineProcess(this.log)
    const info = await child.call("load", this.options).catch((thrown: unknown) => {
      child.kill()
      const { message, details } = toProxyError(thrown)
      throw new ProxyError("internal", `${this.options.path} could not be loaded: ${message}`, details)
    })
    this.#info = info
    const shape = info.capabilities.includes("completion")
      ? `${info.sequences} × ${info.contextSize} tokens`
      : "encoder"
    this.log(`Loaded ${this.#model.name} on ${info.device}; ${shape}; process ${child.pid}`)
    return {
      info,
      process: child,
      get alive() {
        return child.alive
      },
      close: () => child.close(),
    }
  }
}
