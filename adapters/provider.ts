import { BaseAdapter } from "./base.js"
import { messageOf, ProxyError } from "./internal/errors.js"
import type { Losses } from "./internal/losses.js"
import type { EmbeddingRequest, InternalRequest } from "./internal/request.js"
import type { EmbeddingResponse, InternalResponse, StreamChunk } from "./internal/response.js"
import { readProviderError } from "./shared/provider-error.js"
import { cutShort, fold } from "./stream/fold.js"
import { FrameReader } from "./stream/frame-reader.js"
import { ReplyWriter } from "./stream/reply-writer.js"
import type { Capabilities } from "./transform/capabilities.js"
import { transformRequest } from "./transform/index.js"
import { promptAsMessage } from "./transform/raw-prompt.js"
import type { NameRules } from "./transform/tool-names.js"
import { isBlank, isObject, type JsonObject, tryParse } from "./util/json.js"
import type { Target, WireCall } from "./wire.js"

/**
 * Reads one provider reply, streamed or not. `push` and `end` throw the provider's error if the reply holds
 * one.
 */
export interface StreamParser {
  push(text: string): StreamChunk[]
  /** Throws if the reply was not finished. */
  end(): StreamChunk[]
  /** After a throw, returns the chunks that were read before the error. */
  salvage(): StreamChunk[]
}

/** The protocol-specific part of a parser. A unary reply is read as a stream of one event. */
export interface EventReader {
  read(event: JsonObject): void
  /** Called on `[DONE]`, if that sentinel means anything in this protocol. */
  done?(): void
  /** Called with each SSE comment. */
  comment?(text: string): void
  /** Called when the body ends, to write anything that was held back. */
  flush?(): void
}

/** A request to a provider that gets one JSON reply, and how to read that reply. */
export interface Exchange<Result> {
  call: WireCall
  read(body: JsonObject): Result
}

export type ResolvedTarget = Required<Target>

/** How requests are written for one of a provider's routes, and its replies read. */
export interface Codec {
  capabilities(target: ResolvedTarget, request: InternalRequest): Capabilities
  /** Writes a request that `transformRequest` has already adapted to `capabilities`. */
  writeRequest(request: InternalRequest, target: ResolvedTarget, losses: Losses): WireCall
  createEventReader(reply: ReplyWriter, target: ResolvedTarget, request: InternalRequest): EventReader
}

/** A protocol that we also speak to providers. */
export abstract class ProviderAdapter extends BaseAdapter {
  /** The protocol's vendor. Its seals go to this protocol's clients as they are, without a capsule. */
  abstract readonly vendor: string

  abstract authHeaders(key: string): Record<string, string>
  protected abstract readonly codec: Codec
  /** The codec for a prompt without a chat template, if the provider has a route for that. */
  protected rawCodec?(target: ResolvedTarget): Codec | undefined

  /** The provider's route for listing models, and how to read the names from its reply. */
  abstract readonly modelList: {
    path: string
    headers?: Record<string, string>
    read(body: JsonObject): string[]
  }

  /** Absent where the protocol has no such route. */
  countTokens?(request: InternalRequest, target: Target, losses: Losses): Exchange<number>
  embed?(request: EmbeddingRequest, target: Target, losses: Losses): Exchange<EmbeddingResponse>

  formatRequest(request: InternalRequest, target: Target, losses: Losses): WireCall {
    const { codec, resolved, raw } = this.#choose(request, target)
    const sent = request.prompt && !raw ? promptAsMessage(request, request.prompt, losses) : request
    const capabilities = codec.capabilities(resolved, request)
    const transformed = transformRequest(
      sent,
      resolved.quirks.vision === false ? { ...capabilities, media: () => false } : capabilities,
      losses,
    )
    return codec.writeRequest(transformed, resolved, losses)
  }

  /** The rules for tool names that `formatRequest` applies to this request. */
  nameRules(request: InternalRequest, target: Target): NameRules {
    const { codec, resolved } = this.#choose(request, target)
    return codec.capabilities(resolved, request)
  }

  createStreamParser(request: InternalRequest, target: Target, eventLimitMb?: number): StreamParser {
    const { codec, resolved } = this.#choose(request, target)
    const reply = new ReplyWriter(request, codec.capabilities(resolved, request))
    const reader = codec.createEventReader(reply, resolved, request)
    const frames = new FrameReader(
      {
        onFrame(data, name) {
          if (!reply.ended) readFrame(reader, data, name)
        },
        onComment: (text) => reader.comment?.(text),
      },
      eventLimitMb,
    )
    return {
      push(text) {
        frames.feed(text)
        return reply.take()
      },
      end() {
        frames.end()
        if (!reply.ended) {
          reader.flush?.()
          if (!reply.finished) throw cutShort()
          reply.end()
        }
        return reply.take()
      },
      salvage: () => reply.take(),
    }
  }

  parseResponse(body: string, request: InternalRequest, target: Target): InternalResponse {
    const parser = this.createStreamParser(request, target)
    return fold([...parser.push(body), ...parser.end()])
  }

  parseError(status: number, body: string): ProxyError {
    return readProviderError(tryParse(body) ?? body, status)
  }

  #choose(
    request: InternalRequest,
    { model, issuer = this.vendor, quirks = {} }: Target,
  ): { codec: Codec; resolved: ResolvedTarget; raw: boolean } {
    const resolved = { model, issuer, quirks }
    const raw = request.prompt && this.rawCodec?.(resolved)
    return { codec: raw ?? this.codec, resolved, raw: raw !== undefined }
  }
}

function readFrame(reader: EventReader, data: string, name: string | undefined): void {
  if (data.trim() === "[DONE]") return reader.done?.()
  const event = tryParse(data)
  if (name === "error") throw readProviderError(event ?? data)
  if (!isObject(event)) {
    if (name) return
    throw new ProxyError("upstream", "The provider sent an event that is not a JSON object")
  }
  if (!isBlank(event.error) || event.type === "error" || event.object === "error")
    throw readProviderError(event)
  try {
    reader.read(event)
  } catch (error) {
    // Events are not checked against a schema, so one of the wrong shape shows up as a TypeError.
    if (error instanceof ProxyError) throw error
    throw new ProxyError("upstream", `The provider sent an event of the wrong shape: ${messageOf(error)}`)
  }
}
