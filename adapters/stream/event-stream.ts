import type { StreamFormatter } from "../base.js"
import type { ProxyError } from "../internal/errors.js"
import type { StreamChunk } from "../internal/response.js"
import type { BodyFraming, Framing } from "./framing.js"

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

export type CreateEventWriter<Event> = (sink: EventSink<Event>) => EventWriter

/** Connects a protocol's event writer to a framing. `onFrame` gets each frame as soon as it is made. */
export function frameEvents<Event, Frame>(
  createWriter: CreateEventWriter<Event>,
  framing: Framing<Frame>,
  onFrame: (frame: Frame) => void,
): Required<EventWriter> {
  const writer = createWriter({
    send: (event, name, comment) => onFrame(framing.event(JSON.stringify(event), name, comment)),
    sendJson: (json, name) => onFrame(framing.event(json, name)),
    sendError(event) {
      const json = JSON.stringify(event)
      onFrame(framing.error?.(json) ?? framing.event(json))
    },
  })
  return {
    write: (chunk) => writer.write(chunk),
    end() {
      writer.end?.()
      if (framing.end !== undefined) onFrame(framing.end)
    },
    fail: (error) => writer.fail(error),
    keepAlive() {
      if (writer.keepAlive) writer.keepAlive()
      else if (framing.keepAlive !== undefined) onFrame(framing.keepAlive)
    },
  }
}

/** The formatter for an HTTP response. Each of its methods returns the frames that the call made, joined. */
export function streamFormatter<Event>(
  framing: BodyFraming,
  createWriter: CreateEventWriter<Event>,
): StreamFormatter {
  let text = ""
  const stream = frameEvents(createWriter, framing, (frame) => {
    text += frame
  })
  function collect<Argument>(step: (argument: Argument) => void, argument: Argument): string {
    text = ""
    step(argument)
    return text
  }
  return {
    contentType: framing.contentType,
    formatStreamChunk: (chunk) => collect(stream.write, chunk),
    formatStreamEnd: () => collect(stream.end, undefined),
    formatStreamError: (error) => collect(stream.fail, error),
    keepAlive: () => collect(stream.keepAlive, undefined),
  }
}
