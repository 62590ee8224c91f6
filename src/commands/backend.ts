import type { ProxyError } from "../../adapters/internal/errors.js"
import type { EmbeddingRequest, InternalRequest, RerankRequest } from "../../adapters/internal/request.js"
import type { EmbeddingResponse, Ranking, StreamChunk } from "../../adapters/internal/response.js"
import type { ModelCard } from "../../adapters/routes.js"
import type { MediaRules } from "../../adapters/transform/quirks.js"
import { unixTime } from "../../adapters/util/ids.js"
import {
  type ForwardedReply,
  type ForwardedRequest,
  isAnswerChunk,
  type LocalBackend,
  type LocalModelStatus,
  notInEngine,
  type Repair,
  type RequestContext,
} from "../backend.js"
import { type BackendId, nameOf } from "../backend-id.js"
import { hasGivenWay } from "../caller.js"
import type { ModelPool } from "../engine/pool/pool.js"
import { conversationHash } from "../gateway/routing/conversation.js"
import type { ProviderBackend } from "../providers/backend.js"
import type { CommandModel } from "./command-model.js"
import type { Admission } from "./running-server.js"
import type { CacheAccess } from "./turns.js"

const STARTED = unixTime()

/** A request's hold on the running server. `context` is for the provider's backend. */
type Visit = Admission & { context: RequestContext }

/** Leaves out the settings that are ours to honour: the pool's idle time, and the salt of the cache's owner. */
function forServer(request: InternalRequest): InternalRequest {
  return { ...request, settings: { ...request.settings, keepAlive: undefined, cacheSalt: undefined } }
}

/** A call that gave way had its connection cut, which looks like a fault of the server. */
function causeOf(error: unknown, { context: { signal } }: Visit): unknown {
  return hasGivenWay(signal.reason) ? signal.reason : error
}

/** A model behind a command. Each call leases its server from the pool, and then goes to it as to a provider. */
export class CommandBackend implements LocalBackend {
  readonly kind = "local"
  readonly id: BackendId
  readonly name: string
  readonly protocol: string

  constructor(
    private readonly model: CommandModel,
    private readonly pool: ModelPool,
    private readonly upstream: ProviderBackend,
  ) {
    this.id = { owner: "local", model: model.name }
    this.name = nameOf(this.id)
    this.protocol = upstream.protocol
  }

  async *generate(request: InternalRequest, context: RequestContext): AsyncIterable<StreamChunk[]> {
    const visit = await this.#visit({ access: "reads" }, context, request)
    try {
      for await (const chunks of this.upstream.generate(forServer(request), visit.context)) {
        if (chunks.some(isAnswerChunk)) visit.answered?.()
        yield chunks
      }
    } catch (error) {
      throw causeOf(error, visit)
    } finally {
      visit.release()
    }
  }

  mediaRules(request: InternalRequest, context: RequestContext): Promise<MediaRules> {
    return this.upstream.mediaRules(request, context)
  }

  repaired(error: ProxyError, context: RequestContext): Repair | undefined {
    const repair = this.upstream.repaired(error, context)
    return repair && { ...repair, backend: new CommandBackend(this.model, this.pool, repair.backend) }
  }

  countTokens(request: InternalRequest, context: RequestContext): Promise<number> {
    // An estimate is no reason to start a server.
    if (!this.upstream.countsTokens) return this.upstream.countTokens(request, context)
    return this.#call("none", context, (admitted) => this.upstream.countTokens(request, admitted))
  }

  embed(request: EmbeddingRequest, context: RequestContext): Promise<EmbeddingResponse> {
    return this.#call("writes", context, (admitted) => this.upstream.embed(request, admitted))
  }

  rerank(request: RerankRequest, context: RequestContext): Promise<Ranking> {
    return this.#call("writes", context, (admitted) => this.upstream.rerank(request, admitted))
  }

  async forward(request: ForwardedRequest, context: RequestContext): Promise<ForwardedReply> {
    // llama-server transcribes with its chat model, through the same slots and cache.
    const isPrompt =
      this.model.command.config.preset === "llama-server" && request.path === "/audio/transcriptions"
    const visit = await this.#visit(
      isPrompt ? { access: "reads", isForm: true } : { access: "none" },
      context,
    )
    async function* endingVisit({ body }: ForwardedReply): AsyncIterable<Uint8Array> {
      try {
        yield* body
      } finally {
        visit.release()
      }
    }
    try {
      const reply = await this.upstream.forward(request, visit.context)
      return { ...reply, body: endingVisit(reply) }
    } catch (error) {
      visit.release()
      throw causeOf(error, visit)
    }
  }

  local(): never {
    throw notInEngine()
  }

  async status(): Promise<LocalModelStatus> {
    return this.pool.statusOf(this.model)
  }

  setLoaded(loaded: boolean): Promise<void> {
    return this.pool.setLoaded(this.model, loaded)
  }

  /** It never starts the server. */
  async describe(thorough: boolean): Promise<Omit<ModelCard, "name">> {
    const { model } = this
    const { config, files } = model.command
    const loaded = this.pool.loadedStateOf(model)
    if (loaded) model.card = await this.upstream.describe(thorough)
    return {
      owner: "local",
      created: STARTED,
      sizeBytes: files?.bytes,
      contextSize: config.context ?? model.card?.contextSize,
      capabilities:
        model.card?.capabilities ?? (files?.projector ? ["completion", "tools", "vision"] : undefined),
      loaded,
    }
  }

  async #call<Result>(
    access: CacheAccess["access"],
    context: RequestContext,
    work: (context: RequestContext) => Promise<Result>,
  ): Promise<Result> {
    const visit = await this.#visit({ access }, context)
    return Promise.resolve(visit.context)
      .then(work)
      .catch((error: unknown) => {
        throw causeOf(error, visit)
      })
      .finally(visit.release)
  }

  async #visit(
    use: Omit<CacheAccess, "owner">,
    context: RequestContext,
    request?: InternalRequest,
  ): Promise<Visit> {
    const { caller } = context
    const { keepAlive, cacheSalt } = request?.settings ?? {}
    const owner = JSON.stringify([caller.id, cacheSalt])
    const lease = await this.pool.lease(this.model, context)
    const { signal = context.signal } = lease
    const admission = await lease.instance
      .admit({ ...use, owner }, conversationHash(request, caller.id), signal)
      .catch((error: unknown) => {
        lease.release()
        throw error
      })
    return {
      context: { ...context, signal, forcedFields: admission.fields },
      answered: admission.answered,
      release() {
        admission.release()
        lease.release(keepAlive)
      },
    }
  }
}
