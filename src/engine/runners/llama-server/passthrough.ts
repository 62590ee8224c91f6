import type { EmbeddingRequest, InternalRequest } from "../../../../adapters/internal/request.js"
import type { EmbeddingResponse, StreamChunk } from "../../../../adapters/internal/response.js"
import { dropSetting } from "../../../../adapters/internal/settings.js"
import type { ModelCard } from "../../../../adapters/routes.js"
import type { Backend, LocalModelStatus, RequestContext } from "../../../backend.js"
import type { LoadOptions } from "../../model.js"
import type { ModelPool } from "../../pool/pool.js"
import type { ModelInstance, PooledModel } from "../../pool/pooled-model.js"
import { passthroughArguments } from "./arguments.js"
import { type RunningServer, startServer } from "./server.js"

/** llama-server's own default for `--parallel`. */
const DEFAULT_SLOTS = 4

/** Makes the backend that talks to a server once it runs. */
export type Connect = (baseUrl: string, apiKey: string, vision: boolean) => Backend

export interface Dependencies {
  pool: ModelPool
  connect: Connect
  log(message: string): void
}

/** A model in a llama-server that cannot be our runner. We start and stop it, and requests go to it as to a provider. */
export class PassthroughBackend implements Backend {
  readonly name: string
  readonly isLocal = true
  readonly #model: PooledModel<RunningServer & ModelInstance>

  constructor(
    name: string,
    private readonly options: LoadOptions,
    private readonly choice: { program: string; reason: string },
    private readonly created: number,
    private readonly dependencies: Dependencies,
  ) {
    this.name = `local/${name}`
    const { parallel, context } = options.config
    const info = { device: "llama-server", sequences: parallel ?? (context ? 1 : DEFAULT_SLOTS) }
    async function load(signal: AbortSignal): Promise<RunningServer & ModelInstance> {
      const server = await startServer(
        [choice.program, ...passthroughArguments(options)],
        process.env,
        signal,
      )
      dependencies.log(`Loaded ${name} in llama-server; process ${server.pid}`)
      return Object.assign(server, { info })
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
    const runner = { name: "passthrough", reason: this.choice.reason } as const
    return { ...this.dependencies.pool.statusOf(this.#model), runner }
  }

  async *generate(request: InternalRequest, context: RequestContext): AsyncIterable<StreamChunk[]> {
    const { keepAlive, ...settings } = request.settings
    // The server would take this field from a Chat client, and ignore it in silence.
    dropSetting(settings, "cacheSalt", context.losses)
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
