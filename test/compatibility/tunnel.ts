import { once } from "node:events"
import { expect } from "vitest"

// Version 1 of the tunnel's framing, written again here so that src/edge/frames.ts does not check itself.
// The recorder reads a release's real messages with it. A frame's bytes are kept as `text`.

const KINDS = ["json", "body", "record"]

export function decode(message) {
  const frames = []
  for (let at = 0; at < message.length; ) {
    const [type, stream, length] = [
      KINDS[message[at]],
      message.readUInt32BE(at + 1),
      message.readUInt32BE(at + 5),
    ]
    if (!type) throw new Error(`Version 1 has no frames of kind ${message[at]}`)
    const text = message.toString("utf8", at + 9, at + 9 + length)
    frames.push(type === "json" ? JSON.parse(text) : { type, stream, text })
    at += 9 + length
  }
  return frames
}

function encode(frame) {
  const payload = Buffer.from(frame.text ?? JSON.stringify(frame))
  const header = Buffer.alloc(9)
  header[0] = "text" in frame ? KINDS.indexOf(frame.type) : 0
  header.writeUInt32BE(frame.stream, 1)
  header.writeUInt32BE(payload.length, 5)
  return Buffer.concat([header, payload])
}

/** The joined bytes of a stream's `body` or `record` frames. */
export function textOf(frames, type) {
  return frames.flatMap((frame) => (frame.type === type ? frame.text : [])).join("")
}

/** One end of a tunnel, played by a test. */
export class TunnelEnd {
  /** The frames that have arrived and have not been taken. */
  frames = []

  constructor(readonly socket) {
    socket.on("message", (message, binary) => binary && this.frames.push(...decode(message)))
  }

  /** Sends frames in one message, on this stream if one is given. */
  send(frames, stream = undefined) {
    this.socket.send(
      Buffer.concat(frames.map((frame) => encode({ ...frame, stream: stream ?? frame.stream }))),
    )
  }

  /** Waits for a frame of this type, and takes it with all those before it. */
  async takeUntil(type) {
    await expect.poll(() => this.frames.map((frame) => frame.type)).toContain(type)
    return this.frames.splice(0, this.frames.findIndex((frame) => frame.type === type) + 1)
  }

  /** Heartbeats are the only text messages. */
  async nextHeartbeat() {
    for (;;) {
      const [message, binary] = await once(this.socket, "message")
      if (!binary) return String(message)
    }
  }
}
