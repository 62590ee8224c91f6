/** How the JSON texts of a stream's events are delimited on one kind of connection. */
export interface Framing<Frame> {
  /** Only SSE has a place for an event's `name` and `comment`. */
  event(json: string, name?: string, comment?: string): Frame
  /** The frame of an error that ends the stream, where it differs from an ordinary event's. */
  error?(json: string): Frame
  /** Follows the last event of a stream that succeeded. */
  readonly end?: Frame
  /** Filler that clients skip. It is used for protocols that have no keep-alive event. */
  readonly keepAlive?: Frame
}

/** A framing for the body of an HTTP response. */
export interface BodyFraming extends Framing<string> {
  readonly contentType: string
}

export const SSE: BodyFraming = {
  contentType: "text/event-stream",
  event(json, name, comment) {
    const data = comment === undefined ? `data: ${json}\n\n` : `: ${comment}\ndata: ${json}\n\n`
    return name === undefined ? data : `event: ${name}\n${data}`
  },
  keepAlive: ": keep-alive\n\n",
}

export const NDJSON: BodyFraming = {
  contentType: "application/x-ndjson",
  event: (json) => `${json}\n`,
}

/** One JSON array, sent an element at a time. It has state, so each stream needs its own. */
export function jsonArray(): BodyFraming {
  let opened = false
  function event(json: string): string {
    const separator = opened ? ",\r\n" : "["
    opened = true
    return separator + json
  }
  return {
    contentType: "application/json",
    event,
    error: (json) => `${event(json)}]`,
    end: "]",
    keepAlive: "\n",
  }
}
