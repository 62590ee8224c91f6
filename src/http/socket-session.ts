import { createParser } from "eventsource-parser"
import type { BaseAdapter } from "../../adapters/base.js"
import { ProxyError, toProxyError } from "../../adapters/internal/errors.js"
import type { SocketConversation } from "../../adapters/routes.js"
import type { JsonObject } from "../../adapters/util/json.js"
import type { Config } from "../config/config.js"
import { MIB } from "../config/schema.js"
import { within } from "../util/timers.js"
import { parseJson, tooLarge } from "./read-body.js"

/** A client's WebSocket, as a host provides it. */
export interface ClientSocket {
  /** Returns a promise if the client has fallen behind. That resolves when it has caught up. */
  send(text: string): Promise<void> | undefined
  close(code: number, reason: string): void
  /** Cuts off a client that no longer reads, and so would not see a close frame. */
  destroy(): void
  /** Serves one request with the configuration as it is now, so that a revoked key ends on an open socket too. */
  fetch(request: Request): Response | Promise<Response>
}

/** OpenAI's limit, after which clients know to reconnect. */
const LIFETIME_MS = 60 * 60_000
const MOST_WAITING = 16
const CLOSE = { normal: 1000, goingAway: 1001, policy: 1008 }
/** These describe the handshake. Its other headers, such as the key and the origin, go with every turn. */
const HANDSHAKE_HEADER = /^(connection|upgrade|transfer-encoding|content-.*|sec-websocket-.*)$/

const conversations = new WeakMap<Request, SocketConversation>()

/** The conversation of the WebSocket that this request is a turn of, if it is one. */
export function conversationOn(request: Request): SocketConversation | undefined {
  return conversations.get(request)
}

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
      void this.#send(this.handshake.conversation.expired())
      this.#close(CLOSE.normal, "The connection has reached its time limit")
    })
  }

  async #serveWaiting(): Promise<void> {
    const { conversation, adapter } = this.handshake
    for (let text = this.#waiting.shift(); text !== undefined; text = this.#waiting.shift()) {
      const turn = new AbortController()
      this.#turn = turn
      try {
        await this.#serve(text, turn.signal)
      } catch (error) {
        turn.abort()
        await this.#send(conversation.failure(adapter.createErrorResponse(toProxyError(error))))
      }
      this.#turn = undefined
      this.#afterTurn?.()
    }
  }

  async #serve(text: string, signal: AbortSignal): Promise<void> {
    const { conversation, config } = this.handshake
    if (text.length > config.limits.body_mb * MIB) throw tooLarge(config.limits)
    const body = JSON.stringify(conversation.begin(parseJson(text, config.limits)))
    const request = new Request(this.#url, { method: "POST", headers: this.#headers, body, signal })
    conversations.set(request, conversation)
    const response = await this.socket.fetch(request)
    const { status, headers } = response
    if (headers.get("content-type") === "text/event-stream") return this.#sendEvents(response, signal)
    const reply = (await response.json()) as JsonObject
    const messages = response.ok
      ? conversation.reply(reply)
      : [conversation.failure({ status, body: reply }, headers.get("retry-after") ?? undefined)]
    for (const message of messages) await this.#send(message)
  }

  /** It reads the stream only as fast as the client takes messages, and the app then holds the backend back. */
  async #sendEvents({ body }: Response, signal: AbortSignal): Promise<void> {
    const messages: string[] = []
    const parser = createParser({
      onEvent: ({ event, data }) => {
        const message = this.handshake.conversation.event(event, data)
        if (message !== undefined) messages.push(message)
      },
    })
    if (!body) throw new ProxyError("internal", "The stream has no body")
    const reader = body.getReader()
    const cancel = (): void => void reader.cancel().catch(() => {})
    if (signal.aborted) return cancel()
    signal.addEventListener("abort", cancel)
    const decoder = new TextDecoder()
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      parser.feed(decoder.decode(read.value, { stream: true }))
      for (const message of messages.splice(0)) await this.#send(message)
    }
  }

  async #send(text: string): Promise<void> {
    const behind = this.#closed ? undefined : this.socket.send(text)
    if (!behind) return
    const caughtUp = behind.then(() => true)
    if (await within(this.handshake.config.timeouts.client * 1000, caughtUp, this.#turn?.signal)) return
    this.socket.destroy()
    this.closed()
  }
}
