import { ProxyError } from "../../adapters/internal/errors.js"
import { unixTime } from "../../adapters/internal/ids.js"
import type { EmbeddingRequest, InternalRequest } from "../../adapters/internal/request.js"
import type { EmbeddingResponse, StreamChunk } from "../../adapters/internal/response.js"
import type { Target } from "../../adapters/internal/wire.js"
import type { Exchange, StreamParser } from "../../adapters/provider.js"
import type { ModelCard } from "../../adapters/routes.js"
import type { Backend, CallContext } from "../backend.js"
import type { RemoteModelConfig } from "../config/schema.js"
import { estimateTokens } from "./estimate-tokens.js"
import { extractMarkup } from "./extract.js"
import type { Provider } from "./provider.js"

const STARTED = unixTime()
const DRAIN_MS = 1000

/** Reads on past a finished reply, for a moment, so that its connection can serve the next request. */
async function drain(reads: AsyncIterator<Uint8Array>, hangUp: AbortController): Promise<void> {
  const timer = setTimeout(() => hangUp.abort(), DRAIN_MS)
  try {
    while (!(await reads.next()).done);
  } catch {
    // The reply was whole; only the connection is lost.
  } finally {
    clearTimeout(timer)
  }
}

/** One model at a provider. */
export class UpstreamBackend implements Backend {
  readonly name: string
  readonly protocol: string
  readonly #target: Target

  constructor(
    private readonly provider: Provider,
    model: string,
    private readonly config: Partial<RemoteModelConfig> = {},
  ) {
    const { name, issuer, quirks } = provider.config
    this.protocol = provider.adapter.name
    this.name = `${name}/${model}`
    this.#target = { model, issuer, quirks: { ...quirks, ...config.quirks } }
  }

  generate(request: InternalRequest, context: CallContext): AsyncIterable<StreamChunk[]> {
    const batches = this.#stream(request, context)
    const { extract, starts_thinking } = this.config
    if (!(extract || starts_thinking) || request.prompt) return batches
    const rules = this.provider.adapter.nameRules(request, this.#target)
    return extractMarkup(batches, request, rules, { extract, starts_thinking })
  }

  async *#stream(request: InternalRequest, context: CallContext): AsyncIterable<StreamChunk[]> {
    const { adapter } = this.provider
    const call = adapter.formatRequest(request, this.#target, context.losses)
    if (context.strict) context.losses.assertFaithful()
    context.signal.throwIfAborted()
    const hangUp = new AbortController()
    context.signal.addEventListener("abort", () => hangUp.abort(), { once: true })
    const reads = (await this.provider.send(call, hangUp.signal))[Symbol.asyncIterator]()
    const parser: StreamParser = adapter.createStreamParser(request, this.#target)
    const decoder = new TextDecoder()
    let ended = false
    let started = false
    try {
      while (!ended) {
        const read = await reads.next()
        const chunks = read.done ? parser.end() : parser.push(decoder.decode(read.value, { stream: true }))
        if (chunks.length === 0) continue
        ended = chunks.at(-1)?.type === "end"
        started = true
        yield chunks
      }
    } catch (error) {
      // Before anything has gone out, the error can still be the reply's HTTP status.
      const salvaged = parser.salvage()
      if (salvaged.length > (started ? 0 : 1)) yield salvaged
      throw this.provider.failure(error)
    } finally {
      if (ended) void drain(reads, hangUp)
      else hangUp.abort()
    }
  }

  async countTokens(request: InternalRequest, context: CallContext): Promise<number> {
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

  async embed(request: EmbeddingRequest, context: CallContext): Promise<EmbeddingResponse> {
    const exchange = this.provider.adapter.embed?.(request, this.#target, context.losses)
    if (!exchange) {
      const reason = `${this.name} cannot embed: the ${this.provider.adapter.name} protocol has no embeddings`
      throw new ProxyError("invalid-request", reason, { param: "model" })
    }
    const response = await this.#exchange(exchange, context)
    if (response.vectors.length === request.inputs.length) return response
    throw new ProxyError(
      "upstream",
      `${this.name} gave ${response.vectors.length} vectors for ${request.inputs.length} inputs`,
    )
  }

  async describe(): Promise<Omit<ModelCard, "name">> {
    return { owner: this.provider.config.name, created: STARTED, contextSize: this.config.context }
  }

  async #exchange<Result>({ call, read }: Exchange<Result>, context: CallContext): Promise<Result> {
    if (context.strict) context.losses.assertFaithful()
    const body = await this.provider.exchange(call, context.signal)
    try {
      return read(body)
    } catch {
      throw new ProxyError("upstream", `${this.name} sent a reply of the wrong shape`)
    }
  }
}
