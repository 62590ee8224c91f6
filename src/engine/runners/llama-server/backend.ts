import type { EmbeddingRequest, InternalRequest } from "../../../../adapters/internal/request.js"
import type { EmbeddingResponse, StreamChunk } from "../../../../adapters/internal/response.js"
import type { ModelCard } from "../../../../adapters/routes.js"
import type { Backend, LocalModelStatus, RequestContext } from "../../../backend.js"
import type { ModelPool } from "../../pool/pool.js"
import type { PooledModel } from "../../pool/pooled-model.js"
import { type RunningServer, type ServerOptions, startServer } from "./server.js"

/** Makes the backend that talks to a server once it runs. */
export type Connect = (baseUrl: string, apiKey: string, vision: boolean) => Backend

export interface Dependencies {
  pool: ModelPool
  connect: Connect
  log(message: string): void
}

/** A model in a llama-server that we start. The pool loads and unloads it, and requests go to it as to a provider. */
export class LlamaServerBackend implements Backend {
  readonly name: string
  readonly isLocal = true
  readonly #model: PooledModel<RunningServer>

  constructor(
    name: string,
    private readonly options: ServerOptions,
    private readonly created: number,
    private readonly dependencies: Dependencies,
  ) {
    this.name = `local/${name}`
    async function load(signal: AbortSignal): Promise<RunningServer> {
      const server = await startServer(options, signal)
      dependencies.log(`Loaded ${name} in llama-server; process ${server.pid}`)
      return server
    }
    this.#model = { name, bytes: options.bytes, pinned: options.config.pin ?? false, load }
  }

  warm(): Promise<void> {
    return this.setLoaded(true)
  }

  setLoaded(loaded: boolean): Promise<void> {
    return this.dependencies.pool.setLoaded(this.#model, loaded)
  }

  retire(): void {
    this.dependencies.pool.retire(this.#model)
  }

  async status(): Promise<LocalModelStatus> {
    return this.dependencies.pool.statusOf(this.#model)
  }

  async *generate(request: InternalRequest, context: RequestContext): AsyncIterable<StreamChunk[]> {
    const { keepAlive, ...settings } = request.settings
    const { instance, release } = await this.dependencies.pool.lease(this.#model, context)
    try {
      yield* this.#upstream(instance).generate({ ...request, settings }, context)
    } finally {
      release(keepAlive)
    }
  }

  countTokens(request: InternalRequest, context: RequestContext): Promise<number> {
    return this.dependencies.pool.use(this.#model, context, (server) =>
      this.#upstream(server).countTokens(request, context),
    )
  }

  embed(request: EmbeddingRequest, context: RequestContext): Promise<EmbeddingResponse> {
    return this.dependencies.pool.use(this.#model, context, (server) =>
      this.#upstream(server).embed(request, context),
    )
  }

  async describe(): Promise<Omit<ModelCard, "name">> {
    const { bytes, config, projector } = this.options
    return {
      owner: "local",
      created: this.created,
      sizeBytes: bytes,
      contextSize: config.context,
      capabilities: projector ? ["completion", "tools", "vision"] : ["completion", "tools"],
      loaded: this.dependencies.pool.loadedStateOf(this.#model),
    }
  }

  #upstream({ url, key }: RunningServer): Backend {
    return this.dependencies.connect(`${url}/v1`, key, Boolean(this.options.projector))
  }
}
