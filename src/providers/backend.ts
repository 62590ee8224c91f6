import { ProxyError } from "../../adapters/internal/errors.js"
import type { Losses } from "../../adapters/internal/losses.js"
import type { EmbeddingRequest, InternalRequest } from "../../adapters/internal/request.js"
import type { EmbeddingResponse, StreamChunk } from "../../adapters/internal/response.js"
import type { UnaryCall } from "../../adapters/provider.js"
import type { ModelCard } from "../../adapters/routes.js"
import { estimateTokens } from "../../adapters/util/estimate-tokens.js"
import { unixTime } from "../../adapters/util/ids.js"
import { mergeJson } from "../../adapters/util/merge-json.js"
import type { Target, WireCall } from "../../adapters/wire.js"
import { type Backend, isContent, type RequestContext } from "../backend.js"
import type { RemoteModelConfig } from "../config/schema.js"
import type { Endpoint } from "./endpoint.js"
import { extractMarkup } from "./extract.js"
import type { Provider } from "./provider.js"

const STARTED = unixTime()
/** Of the window. A prompt that leaves less is for the provider to refuse, so that the client compacts. */
const LEAST_ANSWER = 1 / 16
/** Of the presets, these compact a conversation themselves. A provider with no preset is taken for its protocol's vendor. */
const COMPACTING_ISSUERS = ["openai", "azure", "anthropic"]

/** One model at a provider. */
export class ProviderBackend implements Backend {
  readonly name: string
  readonly protocol: string
  readonly retries: number
  readonly compacts: boolean
  readonly #target: Target
  readonly #endpoint: Endpoint

  constructor(
    private readonly provider: Provider,
    private readonly model: string,
    private readonly config: Partial<RemoteModelConfig> = {},
    member?: Endpoint,
  ) {
    const { name, issuer, quirks } = provider.config
    this.protocol = provider.adapter.name
    this.name = `${name}/${model}${member ? `@${provider.endpoints.indexOf(member) + 1}` : ""}`
    this.retries = provider.retries
    this.compacts =
      config.quirks?.compaction ??
      quirks?.compaction ??
      (issuer === undefined || COMPACTING_ISSUERS.includes(issuer))
    this.#endpoint = member ?? (provider.endpoints[0] as Endpoint)
    this.#target = { model, issuer, quirks: config.quirks ? { ...quirks, ...config.quirks } : quirks }
  }

  members(conversation: () => number): Backend[] {
    const { provider, model, config } = this
    if (provider.endpoints.length === 1) return [this]
    return provider
      .membersFor(conversation())
      .map((member) => new ProviderBackend(provider, model, config, member))
  }

  generate(request: InternalRequest, context: RequestContext): AsyncIterable<StreamChunk[]> {
    const batches = this.#stream(request, context)
    const { extract, starts_thinking } = this.config
    if (!(extract || starts_thinking) || request.prompt) return batches
    const rules = this.provider.adapter.nameRules(request, this.#target)
    return extractMarkup(batches, request, rules, { extract, starts_thinking })
  }

  async *#stream(request: InternalRequest, context: RequestContext): AsyncIterable<StreamChunk[]> {
    const { adapter, bounds } = this.provider
    const call = adapter.formatRequest(this.#fitted(request, context.losses), this.#target, context.losses)
    if (context.strict) context.losses.assertFaithful()
    const parser = adapter.createStreamParser(request, this.#target, bounds.event_mb)
    const connection = await this.#endpoint.send(this.#withExtraBody(call), context)
    let ended = false
    let answering = false
    try {
      while (!ended) {
        const bytes = await connection.read()
        const chunks = bytes ? parser.push(connection.decode(bytes)) : parser.end()
        if (chunks.length === 0) continue
        ended = chunks.at(-1)?.type === "end"
        answering ||= chunks.some(isContent)
        connection.progressed(answering)
        if (ended) this.#endpoint.health.succeeded()
        yield chunks
      }
    } catch (error) {
      const salvaged = parser.salvage()
      if (salvaged.length > 0) yield salvaged
      throw this.#endpoint.failure(error, context)
    } finally {
      void connection.close(ended)
    }
  }

  #withExtraBody(call: WireCall): WireCall {
    const { extra_body } = this.config
    return extra_body ? { ...call, body: mergeJson(call.body, extra_body) } : call
  }

  /** Agents ask for answers of 32,000 tokens, and some servers refuse that where the window has no such room. */
  #fitted(request: InternalRequest, losses: Losses): InternalRequest {
    const { context } = this.config
    const { maxTokens } = request.settings
    if (!context || !maxTokens) return request
    // Anthropic refuses a cap that is not above the thinking's budget.
    const room = Math.max(
      context - estimateTokens(request),
      Math.ceil(context * LEAST_ANSWER + (request.reasoning?.budget ?? 0)),
    )
    if (maxTokens <= room) return request
    losses.add("max_tokens", "changed", "out-of-range")
    return { ...request, settings: { ...request.settings, maxTokens: room } }
  }

  async countTokens(request: InternalRequest, context: RequestContext): Promise<number> {
    const exchange = this.provider.adapter.countTokens?.(request, this.#target, context.losses)
    const counted = await (exchange && this.#exchange(exchange, context))?.catch((error: unknown) => {
      // Many servers of a protocol lack its counting route.
      if (error instanceof ProxyError && [404, 405, 501].includes(error.status)) return undefined
      throw error
    })
    if (counted !== undefined && Number.isInteger(counted)) return counted
    context.losses.add("input_tokens", "changed", "estimated")
    return estimateTokens(request)
  }

  async embed(request: EmbeddingRequest, context: RequestContext): Promise<EmbeddingResponse> {
    const exchange = this.provider.adapter.embed?.(request, this.#target, context.losses)
    if (!exchange) {
      const reason = `${this.name} cannot embed: the ${this.provider.adapter.name} protocol has no embeddings`
      throw new ProxyError("invalid-request", reason, { param: "model" })
    }
    const response = await this.#exchange({ ...exchange, call: this.#withExtraBody(exchange.call) }, context)
    if (response.vectors.length === request.inputs.length) return response
    throw new ProxyError(
      "upstream",
      `${this.name} gave ${response.vectors.length} vectors for ${request.inputs.length} inputs`,
    )
  }

  async describe(): Promise<Omit<ModelCard, "name">> {
    return { owner: this.provider.config.name, created: STARTED, contextSize: this.config.context }
  }

  async #exchange<Result>({ call, read }: UnaryCall<Result>, context: RequestContext): Promise<Result> {
    if (context.strict) context.losses.assertFaithful()
    const body = await this.#endpoint.exchange(call, context)
    this.#endpoint.health.succeeded()
    try {
      return read(body)
    } catch {
      throw new ProxyError("upstream", `${this.name} sent a reply of the wrong shape`)
    }
  }
}
