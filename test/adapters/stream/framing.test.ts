import { expect, test } from "vitest"
import { ProxyError } from "../../../adapters/internal/errors.js"
import { formatterFactory } from "../../../adapters/stream/event-stream.js"
import { jsonArray, NDJSON, SSE } from "../../../adapters/stream/framing.js"

const FAILURE = new ProxyError("upstream", "Broken")

/** Sends each chunk as an event that is named after its type. */
class EchoWriter {
  constructor(private readonly sink) {}
  write = (chunk) => this.sink.send(chunk, chunk.type)
  fail = ({ message }) => this.sink.sendError({ message })
}

test.each([
  {
    name: "SSE",
    framing: () => SSE,
    body: 'event: start\ndata: {"type":"start"}\n\n: keep-alive\n\nevent: end\ndata: {"type":"end"}\n\n',
    end: "",
    error: 'data: {"message":"Broken"}\n\n',
  },
  {
    name: "NDJSON",
    framing: () => NDJSON,
    body: '{"type":"start"}\n{"type":"end"}\n',
    end: "",
    error: '{"message":"Broken"}\n',
  },
  {
    name: "a JSON array",
    framing: jsonArray,
    body: '[{"type":"start"}\n,\r\n{"type":"end"}',
    end: "]",
    error: ',\r\n{"message":"Broken"}]',
  },
])("$name delimits events, keep-alives, the end and an error", ({ framing, body, end, error }) => {
  const [finished, failed] = [0, 1].map(() => formatterFactory(framing, EchoWriter)({}, {}))
  for (const formatter of [finished, failed]) {
    const frames = [
      formatter.formatStreamChunk({ type: "start" }),
      formatter.keepAlive(),
      formatter.formatStreamChunk({ type: "end" }),
    ]
    expect(frames.join("")).toBe(body)
  }
  expect([finished.formatStreamEnd(), failed.formatStreamError(FAILURE)]).toEqual([end, error])
})
