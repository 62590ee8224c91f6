import type { ProxyError } from "../../internal/errors.js"
import type { InternalRequest } from "../../internal/request.js"
import { RESOURCE_MARK, type Resource, resourceIdIn } from "../../resources.js"
import type { JsonObject } from "../../util/json.js"
import { stringifyJson } from "../../util/json-numbers.js"
import type { JobTarget } from "../jobs.js"

// A background reply is a streamed request that runs as a job. The content of its resource is the stream's events, one
// JSON object a line, so any server can replay them or follow them.

/** What a reply's id has in place of its resource's mark. Reading any other reply then costs no query for events. */
export const BACKGROUND_MARK = `${RESOURCE_MARK}bg`

/** The id of the resource that holds a reply's events, if this is the id of a background reply. */
export function backgroundResourceOf(name: string): string | undefined {
  return name.includes(BACKGROUND_MARK)
    ? resourceIdIn(name.replace(BACKGROUND_MARK, RESOURCE_MARK))
    : undefined
}

/** One protocol's spelling of background replies. An event's number is its place in the stream, from 0. */
export interface BackgroundFormat {
  /** The kind of its resources. */
  kind: string
  /** Whether a request to this route's path, with `background: true`, is this format's. */
  takes(path: string): boolean
  /** The id under which clients know the reply that has this resource. */
  nameOf(id: string): string
  /** The events that exist before the model has been asked. One of them must hold the reply. */
  open(request: InternalRequest, name: string): JsonObject[]
  /** An event of the run as it is to be stored, or `undefined` to leave it out. `opening` is the reply from `open`. */
  adopt(event: JsonObject, number: number, opening: JsonObject): JsonObject | undefined
  /** The whole reply as it stands, if the event holds that. */
  replyIn(event: JsonObject): JsonObject | undefined
  isLast(event: JsonObject): boolean
  /**
   * Whether the run's own last event shows that the reply has been stored as a turn under this name. Its events are
   * then kept for an hour only, since they take about 200 bytes for each token.
   */
  isInHistory?(last: JsonObject, name: string): boolean
  /** The last event of a reply that has failed. Without an error it has been cancelled. */
  breakOff(reply: JsonObject, number: number, error?: ProxyError): JsonObject
  /** A stored event as SSE, and what ends a stream. */
  frame(json: string): string
  end: string
}

/** What is known of the events that have been stored. */
export interface EventLog {
  count: number
  bytes: number
  /** The offsets between which lies the latest event that holds the whole reply. */
  reply: [from: number, to: number]
}

export interface BackgroundFields extends JobTarget {
  log: EventLog
  /** Whether the model may have been asked. It is never asked twice, since a client may have read part of the answer. */
  isSent?: boolean
  hasEnded?: boolean
  /** How long the reply is kept after its end. */
  lifetimeMs: number
}

export type Background = Resource<BackgroundFields>

export const EMPTY_LOG: EventLog = { count: 0, bytes: 0, reply: [0, 0] }

/** The text to append for these events, and the log as it then is. */
export function appendEvents(
  format: BackgroundFormat,
  before: EventLog,
  events: readonly JsonObject[],
): { log: EventLog; text: string } {
  const encoder = new TextEncoder()
  let { bytes, reply } = before
  let text = ""
  for (const event of events) {
    const line = `${stringifyJson(event)}\n`
    const end = bytes + encoder.encode(line).length
    if (format.replyIn(event)) reply = [bytes, end]
    bytes = end
    text += line
  }
  return { log: { count: before.count + events.length, bytes, reply }, text }
}

/** The interval at which events are stored and polled. It grows with the time since `sinceMs`, so long replies cost fewer queries. */
export function paceMs(sinceMs: number): number {
  return Math.min(Math.max((Date.now() - sinceMs) / 100, 50), 500)
}
