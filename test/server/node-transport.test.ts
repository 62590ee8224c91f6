import { once } from "node:events"
import { createServer } from "node:net"
import { setTimeout as sleep } from "node:timers/promises"
import { expect, test } from "vitest"
import { nodeTransport } from "../../src/server/node-transport.js"

const TEXT = "é😀".repeat(17_000)
const SIZE = Buffer.byteLength(TEXT)

test.each([
  ["to the end of the connection", `connection: close\r\n\r\n${TEXT}`],
  ["by its length", `content-length: ${SIZE}\r\n\r\n${TEXT}`],
  ["in chunks", `transfer-encoding: chunked\r\n\r\n${SIZE.toString(16)}\r\n${TEXT}\r\n0\r\n\r\n`],
])(
  "a reply that is measured %s is whole for a slow reader, though the provider has closed",
  async (_, rest) => {
    const server = createServer((socket) =>
      socket.once("data", () => socket.end(`HTTP/1.1 200 OK\r\n${rest}`)),
    ).unref()
    await once(server.listen(0, "127.0.0.1"), "listening")
    const url = `http://127.0.0.1:${server.address().port}/`
    const call = nodeTransport({ url, method: "GET", headers: {}, connectMs: 10_000 })
    await call.head
    const pieces = []
    do pieces.push(await sleep(50).then(() => call.read()))
    while (pieces.at(-1) !== undefined)
    expect(Buffer.concat(pieces.slice(0, -1)).toString() === TEXT).toBe(true)
  },
)
