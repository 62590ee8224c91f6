import { on, once } from "node:events"
import { request } from "undici"
import { WebSocket } from "ws"
import { Losses } from "../../adapters/internal/losses.js"
import { type ProviderProtocol, providerAdapters } from "../../adapters/registry.js"
import { type Ask, nextMark } from "./load.js"
import { DIMENSIONS } from "./upstream.js"
import { agentBody, answerTo, ORDER, type Order, orderFiller, sourceCode } from "./wire.js"

/** One way to use Dragoman, at a size that can be multiplied. */
export interface Interface {
  title: string
  /** Set if the library lacks it. */
  serverOnly?: boolean
  prepare(url: string, scale: number): Ask | Promise<Ask>
}

const MODEL = "o/m"
const AGENT_BYTES = 200_000
const BURST_CHUNKS = 500
const SHORT_CHUNKS = 5
const STORED_TURNS = 40
const TURN_BYTES = 4000
const EMBEDDED_TEXTS = 16

export async function post(url: string, body: Buffer | string): Promise<string> {
  const reply = await request(url, { method: "POST", headers: { "content-type": "application/json" }, body })
  const text = await reply.body.text()
  if (reply.statusCode !== 200) throw new Error(`${url} gave ${reply.statusCode}: ${text.slice(0, 500)}`)
  return text
}

/** `exchange` gives a reply, which must satisfy `isRight`. */
function timed(exchange: () => Promise<string>, isRight: (reply: string) => boolean): Ask {
  return async () => {
    const began = performance.now()
    const reply = await exchange()
    const ms = performance.now() - began
    if (!isRight(reply)) throw new Error(`A wrong reply: ${reply.slice(0, 500)}`)
    return { ms }
  }
}

/** Sends a body with a new order each time. In any framing, the reply's first words must be those ordered. */
function ordering(body: object, bytes: number, chunks: number, send: (body: Buffer) => Promise<string>): Ask {
  const fill = orderFiller(body, bytes)
  let order: Order
  return timed(
    () => {
      order = { mark: nextMark(), chunks, gapMs: 0 }
      return send(fill(order))
    },
    (reply) =>
      reply
        .match(/mark\d+| w\d+/g)
        ?.slice(0, chunks)
        .join("") === answerTo(order),
  )
}

/** The agent's request in any protocol, as our own writer for that protocol makes it. */
function agentRequest(protocol: ProviderProtocol, bytes: number): object {
  const losses = new Losses()
  const body = agentBody("anthropic", MODEL, bytes, true)
  const parsed = providerAdapters.anthropic.parseRequest({ body })
  return providerAdapters[protocol].formatRequest(parsed, { model: MODEL }, losses).body
}

function rawPrompt(bytes: number): object {
  return { model: MODEL, stream: true, prompt: sourceCode(0, bytes) + ORDER }
}

/** A row for a long request, and one for a long reply. */
function bothWays(
  name: string,
  bodyOf: (bytes: number) => object,
  connect: (url: string) => Promise<(body: Buffer) => Promise<string>>,
): Interface[] {
  return [
    {
      title: `${name}: 200 KB request`,
      async prepare(url, scale) {
        const bytes = AGENT_BYTES * scale
        return ordering(bodyOf(bytes), bytes, SHORT_CHUNKS, await connect(url))
      },
    },
    {
      title: `${name}: ${BURST_CHUNKS}-chunk reply`,
      prepare: async (url, scale) => ordering(bodyOf(0), 0, BURST_CHUNKS * scale, await connect(url)),
    },
  ]
}

function overHttp(name: string, path: string, protocol?: ProviderProtocol): Interface[] {
  const bodyOf = protocol ? (bytes: number): object => agentRequest(protocol, bytes) : rawPrompt
  return bothWays(name, bodyOf, async (url) => (body) => post(url + path, body))
}

async function openSocket(url: string): Promise<(body: Buffer) => Promise<string>> {
  const socket = new WebSocket(`${url}/v1/responses`)
  await once(socket, "open")
  return async (body) => {
    socket.send(body, { binary: false })
    let reply = ""
    for await (const [message] of on(socket, "message")) {
      const event = String(message)
      reply += event
      if (/^\{"type":"(error|response\.(completed|failed|incomplete))"/.test(event)) break
    }
    return reply
  }
}

function socketTurn(bytes: number): object {
  return { ...agentRequest("openai-responses", bytes), type: "response.create", stream: undefined }
}

/** Builds a chain of stored responses, and then keeps asking for the turn after its last. */
async function continueStored(url: string, scale: number): Promise<Ask> {
  const send = (body: Buffer): Promise<string> => post(`${url}/v1/responses`, body)
  const turn = (previous_response_id?: string): object => ({
    model: MODEL,
    previous_response_id,
    input: sourceCode(0, TURN_BYTES) + ORDER,
  })
  const turns = STORED_TURNS * scale
  let last: string | undefined
  for (let made = 0; made < turns; made++) {
    const order = { mark: nextMark(), chunks: SHORT_CHUNKS, gapMs: 0 }
    last = JSON.parse(await send(orderFiller(turn(last), made * TURN_BYTES)(order))).id
  }
  return ordering(turn(last), turns * TURN_BYTES, SHORT_CHUNKS, send)
}

function embedding(encoding_format: "float" | "base64"): Interface {
  return {
    title: `embeddings: ${EMBEDDED_TEXTS} texts, as ${encoding_format}`,
    prepare(url, scale) {
      const input = Array.from({ length: EMBEDDED_TEXTS * scale }, (_, at) => sourceCode(at, 1000))
      const body = JSON.stringify({ model: MODEL, input, encoding_format })
      const length = encoding_format === "float" ? DIMENSIONS : (DIMENSIONS * 4 * 4) / 3
      return timed(
        () => post(`${url}/v1/embeddings`, body),
        (reply) => JSON.parse(reply).data[input.length - 1]?.embedding.length === length,
      )
    },
  }
}

function counting(title: string, model: string): Interface {
  return {
    title: `token count: 200 KB, ${title}`,
    prepare(url, scale) {
      const bytes = AGENT_BYTES * scale
      const body = Buffer.from(JSON.stringify(agentBody("anthropic", model, bytes, false)))
      return timed(
        () => post(`${url}/v1/messages/count_tokens`, body),
        (reply) => JSON.parse(reply).input_tokens > bytes / 5,
      )
    },
  }
}

const IN_PATH = encodeURIComponent(MODEL)

export const INTERFACES: Interface[] = [
  ...overHttp("Chat", "/v1/chat/completions", "openai-chat"),
  ...overHttp("Responses", "/v1/responses", "openai-responses"),
  ...overHttp("Anthropic", "/v1/messages", "anthropic"),
  ...overHttp("Gemini", `/v1beta/models/${IN_PATH}:streamGenerateContent?alt=sse`, "gemini"),
  ...overHttp("Ollama", "/api/chat", "ollama"),
  ...overHttp("Bedrock", `/model/${IN_PATH}/converse-stream`, "bedrock"),
  ...overHttp("Completions", "/v1/completions"),
  ...overHttp("llama.cpp", "/completion"),
  ...bothWays("WebSocket", socketTurn, openSocket).map((row) => ({ ...row, serverOnly: true })),
  { title: `stored response: after ${STORED_TURNS} turns`, prepare: continueStored },
  embedding("float"),
  embedding("base64"),
  counting("estimated", MODEL),
  counting("by the provider", "a/m"),
]
