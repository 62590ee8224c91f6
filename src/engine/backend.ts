import { ProxyError, toProxyError } from "../../adapters/internal/errors.js"
import type { EmbeddingRequest, InternalRequest, RerankRequest } from "../../adapters/internal/request.js"
import type { EmbeddingResponse, Ranking, StreamChunk } from "../../adapters/internal/response.js"
import type { LocalModel, ModelCard } from "../../adapters/routes.js"
import type { Backend, CallContext } from "../backend.js"
import type { Loadable, ModelPool, Running } from "./pool.js"
import { EngineProcess } from "./process.js"
import type { LoadOptions, Methods, ModelFacts, Outline } from "./protocol.js"

export interface ModelFile {
  bytes: number
  /** Unix time. */
  modified: number
}

interface Loaded extends Running {
  process: EngineProcess
}

/** One GGUF model in the embedded engine. */
export class EngineBackend implements Backend {
  readonly name: string
  readonly #model: Loadable<Loaded>
  /** From the last time that it was loaded, or else from its file's header. */
  #facts?: Outline

  constructor(
    name: string,
    private readonly options: LoadOptions,
    private readonly file: ModelFile,
    private readonly pool: ModelPool,
    private readonly note: (message: string) => void,
  ) {
    this.name = `local/${name}`
    this.#model = { name, bytes: file.bytes, pinned: options.config.pin ?? false, load: () => this.#load() }
  }

  /** Loads it now. */
  async warm(): Promise<ModelFacts> {
    const { instance, release } = await this.pool.lease(this.#model)
    release()
    return instance.facts
  }

  async *generate(request: InternalRequest, context: CallContext): AsyncIterable<StreamChunk[]> {
    const { instance, release } = await this.pool.lease(this.#model, context.signal)
    try {
      yield* instance.process.generate({ request, caller: context.caller, strict: context.strict }, context)
    } finally {
      const { keepAlive } = request.settings
      release(keepAlive === undefined ? undefined : keepAlive * 1000)
    }
  }

  countTokens(request: InternalRequest, context: CallContext): Promise<number> {
    return this.#call("count", request, context)
  }

  embed(request: EmbeddingRequest, context: CallContext): Promise<EmbeddingResponse> {
    return this.#call("embed", request, context)
  }

  rerank({ query, documents }: RerankRequest, context: CallContext): Promise<Ranking> {
    return this.#call("rerank", { query, documents }, context)
  }

  local(context: CallContext): LocalModel {
    return {
      tokenize: (text, options) => this.#call("tokenize", { text, ...options }, context),
      detokenize: (tokens) => this.#call("detokenize", tokens, context),
      render: (request) => this.#call("render", request, context),
      properties: () => this.warm(),
    }
  }

  async setLoaded(loaded: boolean): Promise<void> {
    if (loaded || this.pool.stateOf(this.#model))
      (await this.pool.lease(this.#model)).release(loaded ? undefined : 0)
  }

  async describe(thorough: boolean): Promise<Omit<ModelCard, "name">> {
    if (thorough && !this.#facts) {
      const child = new EngineProcess(this.note)
      const outline = await child.call("inspect", this.options).finally(() => child.kill())
      this.#facts ??= outline
    }
    const { contextSize = this.options.config.context, architecture, capabilities } = this.#facts ?? {}
    const { bytes: sizeBytes, modified: created } = this.file
    return {
      owner: "local",
      created,
      sizeBytes,
      contextSize,
      architecture,
      capabilities,
      loaded: this.pool.stateOf(this.#model),
    }
  }

  async #call<Name extends keyof Methods>(
    method: Name,
    params: Parameters<Methods[Name]>[0],
    context: CallContext,
  ): Promise<ReturnType<Methods[Name]>> {
    const { instance, release } = await this.pool.lease(this.#model, context.signal)
    return instance.process.call(method, params, context).finally(() => release())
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
