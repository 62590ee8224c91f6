import type { BaseAdapter } from "../../adapters/base.js"
import { toProxyError } from "../../adapters/internal/errors.js"
import type { SocketConversation } from "../../adapters/routes.js"
import type { JsonObject } from "../../adapters/util/json.js"
import { parseWireJson } from "../../adapters/util/json-numbers.js"
import type { Config } from "../config/config.js"
import { MIB } from "../config/schema.js"
import { Notifier } from "../util/notifier.js"
import { within } from "../util/timers.js"
import { parseJson, tooLarge } from "./read-body.js"
import { type MessageSink, messageWriter, socketTurns } from "./socket-turn.js"

/** A client's WebSocket, as a host provides it. */
export interface ClientSocket extends MessageSink {
  close(code: number, reason: string): void
  /** Serves one request with the configuration as it is now, so that a revoked key ends on an open socket too. */
  fetch(request: Request): Response | Promise<Response>
}

/** OpenAI's limit, after which clients know to reconnect. */
const LIFETIME_MS = 60 * 60_000
const MOST_WAITING = 16
const CLOSE = { normal: 1000, goingAway: 1001, policy: 1008 }
/** These describe the handshake. Its other headers, such as the key and the origin, go with every turn. */
const HANDSHAKE_HEADER = /^(connection|upgrade|transfer-encoding|content-.*|sec-websocket-.*)$/

export interface Handshake {
  request: Request
  adapter: BaseAdapter
  conversation: SocketConversation
  config: Config
}

/**
 * One open WebSocket. Each message becomes a POST to the handshake's address, and that reply's events become messages.
 * So a turn passes the same guards, limits and log as any other request.
 */
export class SocketSession {
  readonly #url: string
  readonly #headers: [string, string][]
  readonly #waiting: string[] = []
  readonly #expiry = setTimeout(() => this.#expire(), LIFETIME_MS)
  /** Set while a turn is in progress. */
  #turn?: AbortController
  #afterTurn?: () => void
  #closed = false

  constructor(
    private readonly socket: ClientSocket,
    private readonly handshake: Handshake,
  ) {
    const { url, headers } = handshake.request
    this.#url = url
    this.#headers = [...headers].filter(([name]) => !HANDSHAKE_HEADER.test(name))
  }

  /** Turns run one at a time, in the order in which they came. */
  receive(text: string): void {
    if (this.#closed) return
    const size = this.#waiting.reduce((sum, { length }) => sum + length, text.length)
    const full = this.#waiting.length >= MOST_WAITING || size > this.handshake.config.limits.body_mb * MIB
    if (this.#turn && full) return this.#close(CLOSE.policy, "Too many turns are waiting")
    this.#waiting.push(text)
    if (!this.#turn) void this.#serveWaiting()
  }

  /** Closes the socket once the turn in progress has ended. */
  drain(): void {
    this.#whenIdle(() => this.#close(CLOSE.goingAway, "The server is shutting down"))
  }

  /** The host calls this when the socket has closed, whoever closed it. */
  closed(): void {
    this.#closed = true
    clearTimeout(this.#expiry)
    this.#waiting.length = 0
    this.#turn?.abort()
  }

  #close(code: number, reason: string): void {
    if (!this.#closed) this.socket.close(code, reason)
    this.closed()
  }

  #whenIdle(action: () => void): void {
    if (this.#turn) this.#afterTurn = action
    else action()
  }

  #expire(): void {
    this.#whenIdle(() => {
      this.socket.send([this.handshake.conversation.expired()])
      this.#close(CLOSE.normal, "The connection has reached its time limit")
    })
  }

  async #serveWaiting(): Promise<void> {
    const { conversation, adapter } = this.handshake
    for (let text = this.#waiting.shift(); text !== undefined; text = this.#waiting.shift()) {
      this.#turn = new AbortController()
      const { signal } = this.#turn
      try {
        await this.#serve(text, signal)
      } catch (error) {
        this.socket.send([conversation.failure(adapter.createErrorResponse(toProxyError(error)))])
      }
      await this.#awaitClient(signal)
      this.#turn = undefined
      this.#afterTurn?.()
    }
  }

  async #serve(text: string, signal: AbortSignal): Promise<void> {
    const { conversation, config } = this.handshake
    if (text.length > config.limits.body_mb * MIB) throw tooLarge(config.limits)
    const body = conversation.begin(parseJson(text, config.limits))
    const ending = new Notifier()
    const ended = ending.wait()
    const writer = messageWriter(this.socket, conversation, () => ending.notify())
    const request = new Request(this.#url, { method: "POST", headers: this.#headers, signal })
    socketTurns.set(request, { conversation, body, writer })
    const response = await this.socket.fetch(request)
    if (response === writer.response) return ended
    const { status, headers } = response
    // A middleware may answer with a stream of its own.
    if (headers.get("content-type") === "text/event-stream") {
      const write = (events: string): Promise<void> => {
        writer.write(events)
        return this.#awaitClient(signal)
      }
      return response.body
        ?.pipeThrough(new TextDecoderStream())
        .pipeTo(new WritableStream({ write }), { signal })
    }
    const reply = parseWireJson(await response.text()) as JsonObject
    if (response.ok) return this.socket.send(conversation.reply(reply))
    this.socket.send([conversation.failure({ status, body: reply }, headers.get("retry-after") ?? undefined)])
  }

  /** Waits for a slow client, and cuts off one that has stalled. */
  async #awaitClient(signal: AbortSignal): Promise<void> {
    if (!this.socket.isBlocked()) return
    const drained = this.socket.drained().then(() => true)
    if (await within(this.handshake.config.timeouts.client * 1000, drained, signal)) return
    this.socket.destroy()
    this.closed()
  }
}
