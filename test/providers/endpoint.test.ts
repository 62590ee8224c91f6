import { createHmac } from "node:crypto"
import { setImmediate as later } from "node:timers/promises"
import { expect, test } from "vitest"
import { Endpoint } from "../../src/providers/endpoint.js"
import { fetchTransport } from "../../src/providers/fetch-transport.js"
import { nodeTransport } from "../../src/server/node-transport.js"
import { scriptedProvider } from "../support/provider.js"

const provider = await scriptedProvider()
const BOUNDS = { connect: 10, first_chunk: 10, idle: 10, reply_mb: 1, event_mb: 1 }
const sign = (body) => createHmac("sha256", "secret").update(body).digest("hex")
const signer = {
  authorize: ({ body }) => later({ "x-signature": sign(body) }),
  secrets: () => [],
}

test.each([
  ["Node's", nodeTransport],
  ["fetch's", fetchTransport],
])(
  "%s transport sends credentials that were computed from the body, and returns bytes as they came",
  async (_, transport) => {
    const notText = Buffer.from([0, 0xff, 0xc3, 0x28])
    provider.reply = (response) => response.end(notText)
    const config = { name: "p", protocol: "openai-chat", quirks: {} }
    const connection = await new Endpoint(provider.url, config, signer, BOUNDS, transport).send(
      { path: "/", body: { text: "é" } },
      { signal: new AbortController().signal },
    )
    expect(Buffer.from(await connection.read())).toEqual(notText)
    await connection.close(true)
    expect(provider.last.headers["x-signature"]).toBe(sign(provider.last.text))
  },
)
