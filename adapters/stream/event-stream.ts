import type { BaseAdapter } from "../base.js"
import type { ProxyError } from "../internal/errors.js"
import type { InternalRequest } from "../internal/request.js"
import type { StreamChunk } from "../internal/response.js"
import { stringifyJson } from "../util/json-numbers.js"
import type { ReplyContext } from "../wire.js"
import type { Framing } from "./framing.js"

/** Takes a protocol's typed events. Each is serialised at once, so its writer may change it afterwards. */
export interface EventSink<Event> {
  send(event: Event, name?: string, comment?: string): void
  /** For a writer that serialises an event itself, to reuse the text of fields that never change. */
  sendJson(json: string, name?: string): void
  /** For an error that the framing may set apart from ordinary events. */
  sendError(event: Event): void
}

/** Turns the chunks of one reply into a protocol's events, and sends them to its `EventSink`. */
export interface EventWriter {
  write(chunk: StreamChunk): void
  /** Called after the last chunk of a reply that succeeded. */
  end?(): void
  fail(error: ProxyError): void
  /** Sends an event that changes nothing. Without this method the framing's own filler is sent. */
  keepAlive?(): void
}

/**
 * An adapter's `createStreamFormatter`, which connects the protocol's event writer to a framing. Each method of a
 * formatter returns the frames that the call made, joined.
 */
export function formatterFactory<Event>(
  framingFor: Framing | ((request: InternalRequest) => Framing),
  Writer: new (sink: EventSink<Event>, request: InternalRequest, context: ReplyContext) => EventWriter,
): BaseAdapter["createStreamFormatter"] {
  return (request, context) => {
    const framing = typeof framingFor === "function" ? framingFor(request) : framingFor
    let frames = ""
    function take(): string {
      const taken = frames
      frames = ""
      return taken
    }
    const sink: EventSink<Event> = {
      send(event, name, comment) {
        frames += framing.event(stringifyJson(event), name, comment)
      },
      sendJson(json, name) {
        frames += framing.event(json, name)
      },
      sendError(event) {
        frames += (framing.error ?? framing.event)(stringifyJson(event))
      },
    }
    const writer = new Writer(sink, request, context)
    return {
      contentType: framing.contentType,
      formatStreamChunk(chunk) {
        writer.write(chunk)
        return take()
      },
      formatStreamEnd() {
        writer.end?.()
        return take() + (framing.end ?? "")
      },
      formatStreamError(error) {
        writer.fail(error)
        return take()
      },
      keepAlive() {
        if (!writer.keepAlive) return framing.keepAlive ?? ""
        writer.keepAlive()
        return take()
      },
    }
  }
}
