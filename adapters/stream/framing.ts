/** How the JSON texts of a stream's events are delimited in the body of an HTTP response. */
export interface Framing {
  readonly contentType: string
  /** Only SSE has a place for an event's `name` and `comment`. */
  event(json: string, name?: string, comment?: string): string
  /** The frame of an error that ends the stream, where it differs from an ordinary event's. */
  error?(json: string): string
  /** Follows the last event of a stream that succeeded. */
  readonly end?: string
  /** Filler that clients skip. It is used for protocols that have no keep-alive event. */
  readonly keepAlive?: string
}

export const SSE: Framing = {
  contentType: "text/event-stream",
  event(json, name, comment) {
    const data = comment === undefined ? `data: ${json}\n\n` : `: ${comment}\ndata: ${json}\n\n`
    return name === undefined ? data : `event: ${name}\n${data}`
  },
  keepAlive: ": keep-alive\n\n",
}

export const NDJSON: Framing = {
  contentType: "application/x-ndjson",
  event: (json) => `${json}\n`,
}

/** One JSON array, sent an element at a time. It has state, so each stream needs its own. */
export function jsonArray(): Framing {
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
