import { DAY_MS } from "../../storage/usage.js"
import { rank } from "../../util/rendezvous.js"
import { type Announcement, HEARTBEAT } from "../frames.js"

/** What stays with a socket while the object hibernates. */
interface Attachment {
  joined: number
  /** Set between its hello and its leaving. */
  machine?: string
}

interface Remembered extends Announcement {
  seen: number
}

const STORED = "machines_1"
const REMEMBERED_MS = 90 * DAY_MS
const MOST_REMEMBERED = 64

/** Which machines there are, which of them are connected, and what each serves. */
export class Machines {
  #known: Remembered[]
  readonly #lastMessageAt = new WeakMap<WebSocket, number>()

  constructor(private readonly state: DurableObjectState) {
    this.#known = state.storage.kv.get<Remembered[]>(STORED) ?? []
  }

  /** The latest to say hello comes first. */
  announcements(): Announcement[] {
    const connected = new Set(this.state.getWebSockets().map((socket) => attachmentOf(socket).machine))
    return this.#known
      .filter(({ machine, seen }) => connected.has(machine) || Date.now() - seen < REMEMBERED_MS)
      .map(({ seen: _, ...announcement }) => announcement)
  }

  accept(socket: WebSocket): void {
    this.state.acceptWebSocket(socket)
    socket.serializeAttachment({ joined: Date.now() } satisfies Attachment)
  }

  hello(socket: WebSocket, { machine, models, defaultModel }: Announcement): void {
    socket.serializeAttachment({ ...attachmentOf(socket), machine })
    const others = this.#known.filter((other) => other.machine !== machine)
    this.#known = [{ machine, models, defaultModel, seen: Date.now() }, ...others].slice(0, MOST_REMEMBERED)
    this.state.storage.kv.put(STORED, this.#known)
  }

  leave(socket: WebSocket): void {
    const { joined, machine } = attachmentOf(socket)
    const known = this.#known.find((other) => other.machine === machine)
    if (!known) return
    known.seen = Date.now()
    this.state.storage.kv.put(STORED, this.#known)
    socket.serializeAttachment({ joined } satisfies Attachment)
  }

  noteMessage(socket: WebSocket): void {
    this.#lastMessageAt.set(socket, Date.now())
  }

  /** A machine that loses power closes nothing. Only its heartbeat stops. */
  silent(): WebSocket[] {
    return this.state.getWebSockets().filter((socket) => {
      const beat = this.state.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? 0
      return (
        Date.now() - Math.max(beat, attachmentOf(socket).joined, this.#lastMessageAt.get(socket) ?? 0) >
        HEARTBEAT.deadMs
      )
    })
  }

  /** The conversation's own machine among those that serve the model. Of two sockets of one machine, the newer counts. */
  choose(model: string, conversation: number): WebSocket | undefined {
    const serving = new Set(
      this.#known
        .filter(({ models }) => models.some(({ name }) => name === model))
        .map(({ machine }) => machine),
    )
    const candidates = this.state
      .getWebSockets()
      .map((socket) => ({ socket, machine: "", ...attachmentOf(socket) }))
      .filter(({ socket, machine }) => serving.has(machine) && socket.readyState === WebSocket.OPEN)
      .sort((a, b) => b.joined - a.joined)
    return rank(candidates, ({ machine }) => machine, conversation)[0]?.socket
  }
}

function attachmentOf(socket: WebSocket): Attachment {
  return socket.deserializeAttachment()
}
