import { once } from "node:events"
import { createServer, type Server } from "node:http"
import type { AddressInfo } from "node:net"
import { buffer } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import { type Answers, answerTo, COMPLETIONS, DIALECTS, wordOf } from "./wire.js"

export const DIMENSIONS = 1536
const VECTOR = Float32Array.from({ length: DIMENSIONS }, (_, at) => Math.sin(at) / 30)
const ENCODED = {
  float: JSON.stringify(Array.from(VECTOR, (value) => Number(value.toFixed(9)))),
  base64: JSON.stringify(Buffer.from(VECTOR.buffer).toString("base64")),
}

function embeddings(body: Buffer): string {
  const { input, encoding_format } = JSON.parse(body.toString())
  const embedding = encoding_format === "base64" ? ENCODED.base64 : ENCODED.float
  const data = input.map((_: unknown, index: number) => `{"index":${index},"embedding":${embedding}}`)
  return `{"object":"list","model":"m","data":[${data}],"usage":{"prompt_tokens":${input.length}}}`
}

function answersAt(path: string): Answers {
  if (path === "/v1/completions") return COMPLETIONS
  return DIALECTS[path.includes("/messages") ? "anthropic" : "openai-chat"]
}

/**
 * A provider that answers as each request orders. It refuses one that has lost much of its
 * size. Paced streams wait for `gate` after each word.
 */
export async function startUpstream(gate?: () => Promise<unknown>): Promise<{ url: string; server: Server }> {
  const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
    const body = await buffer(request).catch(() => Buffer.alloc(0))
    const path = request.url ?? ""
    const reply = (json: string): unknown => response.setHeader("content-type", "application/json").end(json)
    if (path === "/v1/embeddings") return reply(embeddings(body))
    if (path.endsWith("/count_tokens")) return reply(`{"input_tokens":${body.length >> 2}}`)
    const dialect = answersAt(path)
    const at = body.lastIndexOf("ORDER:")
    const [, mark = "", ...numbers] = body.toString("latin1", at, at + 80).split(":")
    const [chunks = 0, gapMs = 0, bytes = 0] = numbers.map(Number)
    if (at < 0 || body.length < bytes * 0.9)
      return response.writeHead(400).end("The request did not arrive whole")
    const order = { mark, chunks, gapMs }
    if (!body.includes('"stream":true') && !body.includes('"stream": true'))
      return reply(JSON.stringify(dialect.whole(answerTo(order))))
    response.setHeader("content-type", "text/event-stream").write(dialect.opening)
    for (let word = 0; word < chunks && !response.destroyed; word++) {
      response.write(dialect.word(wordOf(order, word)))
      if (gapMs > 0) await Promise.all([sleep(gapMs), gate?.()])
    }
    return response.end(dialect.closing)
  })
  await once(server.listen(0, "127.0.0.1", 4096), "listening")
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, server }
}
