import type { Agent, IncomingMessage } from "node:http"
import type { Hono } from "hono"
import { HttpsProxyAgent } from "https-proxy-agent"
import { WebSocket } from "ws"
import { messageOf } from "../../../adapters/internal/errors.js"
import { readProviderError } from "../../../adapters/shared/provider-error.js"
import { tryParse } from "../../../adapters/util/json.js"
import { type Environment, requireSecret } from "../../config/environment.js"
import { configError } from "../../config/errors.js"
import type { Router } from "../../gateway/routing/router.js"
import type { HostOptions } from "../../http/options.js"
import { proxyFor } from "../../providers/proxy.js"
import { isLoopback } from "../../util/loopback.js"
import {
  type Announcement,
  decodeFrames,
  encodeFrames,
  HEARTBEAT,
  TOKEN_VARIABLE,
  type ToMachine,
  TUNNEL_PATH,
  TUNNEL_VERSION,
  TUNNEL_VERSION_HEADER,
} from "../frames.js"
import { announce } from "./announce.js"
import { createMachineApp } from "./app.js"
import { Session } from "./session.js"

const BACK_OFF_MS = { first: 250, last: 30_000 }
const HANDSHAKE_MS = 15_000
/** Well under the 32 MiB that Cloudflare takes, at one piece a frame. */
const FRAMES_PER_MESSAGE = 64

function addressOf(given: string): URL {
  const url = URL.canParse(given) ? new URL(given) : undefined
  if (!url || !/^https?:$/.test(url.protocol))
    throw configError("--edge", "", "must be a URL that starts with https://")
  if (url.protocol === "http:" && !isLoopback(url.hostname))
    throw configError("--edge", "", "plain http:// would expose the token and every prompt; use https://")
  return new URL(url.origin)
}

/** The machine's end: it dials the Worker, and dials again whenever the connection drops. */
export class Tunnel {
  readonly #url: URL
  readonly #token: string
  readonly #agent?: Agent
  #offer?: { app: Hono; announcement: Announcement }
  #connection?: { socket: WebSocket; session: Session }
  #backOffMs = BACK_OFF_MS.first
  #lastLogged = ""
  #closing = false

  constructor(
    url: string,
    env: Environment,
    private readonly note: (line: string) => void,
  ) {
    this.#url = addressOf(url)
    this.#token = requireSecret({ origin: "--edge", env }, TOKEN_VARIABLE, "")
    const proxy = proxyFor(this.#url)
    this.#agent = proxy ? new HttpsProxyAgent(proxy) : undefined
  }

  /** Serves this configuration from now on. The first call dials. */
  async offer(options: HostOptions & { router: Router }): Promise<void> {
    const announcement = await announce(options.config, options.router)
    const first = !this.#offer
    this.#offer = { app: createMachineApp(options), announcement }
    if (first) this.#dial()
    else this.#sendHello()
  }

  async close(): Promise<void> {
    this.#closing = true
    const { socket, session } = this.#connection ?? {}
    if (socket?.readyState !== WebSocket.OPEN) return
    session?.send({ type: "leaving", stream: 0 }, true)
    await session?.idle()
    session?.flush()
    await new Promise((resolve) => socket.ping(undefined, undefined, resolve))
  }

  cut(): void {
    this.#connection?.socket.terminate()
  }

  #sendHello(): void {
    if (this.#offer)
      this.#connection?.session.send({ type: "hello", stream: 0, ...this.#offer.announcement }, true)
  }

  #dial(): void {
    if (this.#closing) return
    const socket = new WebSocket(new URL(TUNNEL_PATH, this.#url), {
      headers: { authorization: `Bearer ${this.#token}`, [TUNNEL_VERSION_HEADER]: TUNNEL_VERSION },
      handshakeTimeout: HANDSHAKE_MS,
      perMessageDeflate: false,
      agent: this.#agent,
    })
    const session = new Session(
      () => this.#offer?.app as Hono,
      (frames) => {
        while (frames.length > 0 && socket.readyState === WebSocket.OPEN)
          socket.send(encodeFrames(frames.splice(0, FRAMES_PER_MESSAGE)))
      },
    )
    this.#connection = { socket, session }
    let reason: string | undefined
    const drop = (cause: string): void => {
      reason ??= cause
      socket.terminate()
    }
    const silence = setTimeout(() => drop("its heartbeat has stopped"), HEARTBEAT.deadMs)
    const heartbeat = setInterval(
      () => socket.readyState === WebSocket.OPEN && socket.send(HEARTBEAT.ping),
      HEARTBEAT.everyMs,
    )
    socket.on("open", () => this.#sendHello())
    socket.on("error", (error) => drop(messageOf(error)))
    socket.on("unexpected-response", (_, response) => void refusalOf(response).then(drop))
    socket.on("message", (message: Buffer, binary) => {
      silence.refresh()
      try {
        for (const frame of binary ? decodeFrames<ToMachine>(message) : []) {
          if (frame.type === "welcome") this.#welcomed()
          else session.receive(frame)
        }
      } catch (error) {
        drop(messageOf(error))
      }
    })
    socket.on("close", () => {
      clearTimeout(silence)
      clearInterval(heartbeat)
      session.abandon()
      if (this.#closing) return
      this.#logOnce(
        `The tunnel to ${this.#url.origin} is down, and will be tried again: ${reason ?? "the connection closed"}`,
      )
      setTimeout(() => this.#dial(), this.#backOffMs * (0.5 + Math.random() / 2))
      this.#backOffMs = Math.min(this.#backOffMs * 2, BACK_OFF_MS.last)
    })
  }

  #welcomed(): void {
    const names = this.#offer?.announcement.models.map(({ name }) => name).join(", ")
    this.#backOffMs = BACK_OFF_MS.first
    this.#logOnce(
      `The tunnel to ${this.#url.origin} is up, and serves ${names || "nothing, as there is no [models] table"}`,
    )
  }

  /** Repeats are left out, so that hours of failed dialling are one line in the log. */
  #logOnce(line: string): void {
    if (line !== this.#lastLogged) this.note(line)
    this.#lastLogged = line
  }
}

async function refusalOf(response: IncomingMessage): Promise<string> {
  const [words = ""] = await response
    .setEncoding("utf8")
    .take(1)
    .toArray()
    .catch(() => [])
  return `HTTP ${response.statusCode}: ${readProviderError(tryParse(words) ?? words, response.statusCode).message}`
}
