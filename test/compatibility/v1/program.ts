// A user's program that uses every export of the library. Its argument is the address of a provider.

import {
  AnthropicAdapter,
  type AppOptions,
  BaseAdapter,
  createApp,
  type ErrorKind,
  fold,
  GeminiAdapter,
  type InternalRequest,
  type InternalResponse,
  type LogEntry,
  type Loss,
  Losses,
  type Message,
  OllamaAdapter,
  OpenAIChatAdapter,
  OpenAIResponsesAdapter,
  type Part,
  ProxyError,
  type ReplyContext,
  type Route,
  type StreamChunk,
  type StreamFormatter,
  type StreamParser,
  type Target,
  type Tool,
  type Usage,
  type WireCall,
  type WireReply,
  type WireRequest,
} from "dragoman"
import { Hono } from "hono"

declare const process: { argv: string[] }
const providerUrl = process.argv[2]

function describePart(part: Part): string {
  if (part.type === "text") return part.text
  if (part.type === "reasoning") return `(${part.text}, sealed by ${part.seal?.issuer})`
  return part.type === "tool-call" ? `${part.name}(${part.arguments})` : part.type
}

function describeUsage(usage: Usage | undefined): string {
  return `${usage?.inputTokens} in, ${usage?.cacheReadTokens} cached, ${usage?.outputTokens} out`
}

/** A protocol of the user's own. */
class AskAdapter extends BaseAdapter {
  readonly name = "ask"
  readonly routes: Route[] = [
    { method: "POST", path: "/ask", action: "generate" },
    {
      method: "GET",
      path: "/who/:name",
      action: "describe",
      reply: async (catalog, _wire, name) => ({ window: (await catalog.find(name)).contextSize }),
    },
  ]

  parseRequest({ body, header }: WireRequest, losses: Losses): InternalRequest {
    const { question, stream = false, mood } = body as { question?: string; stream?: boolean; mood?: string }
    const kind: ErrorKind = "invalid-request"
    if (!question) throw new ProxyError(kind, "Ask something", { param: "question" })
    if (mood) losses.add("mood", "dropped", "unknown-field")
    const message: Message = { role: "user", path: "question", parts: [{ type: "text", text: question }] }
    const tool: Tool = { type: "function", name: "weather", parameters: { type: "object" } }
    return {
      protocol: this.name,
      model: header?.("x-model"),
      messages: [message],
      tools: [tool],
      settings: { maxTokens: 100, temperature: 0.5 },
      delivery: { stream },
    }
  }

  formatResponse({ choices, usage }: InternalResponse, request: InternalRequest, context: ReplyContext) {
    return {
      model: request.model,
      parts: choices[0].parts.map(describePart),
      finish: choices[0].finish.reason,
      usage: describeUsage(usage),
      lost: context.losses.list().some(({ path }: Loss) => path === "mood"),
    }
  }

  createStreamFormatter(): StreamFormatter {
    const chunks: StreamChunk[] = []
    return {
      contentType: "text/plain",
      formatStreamChunk(chunk) {
        chunks.push(chunk)
        return chunk.type === "part-start" ? `${chunk.choice}.${chunk.index} ${chunk.part.type}\n` : ""
      },
      formatStreamEnd: () => describeUsage(fold(chunks).usage),
      formatStreamError: (error) => error.message,
      keepAlive: () => "",
    }
  }

  createErrorResponse({ status, kind, message, details }: ProxyError): WireReply {
    return { status, body: { kind, message, param: details.param } }
  }
}

async function serveOwnProtocol() {
  const log: LogEntry[] = []
  const options: AppOptions = {
    config: `[providers.p]\nprotocol = "anthropic"\nbase_url = "${providerUrl}"\napi_key_env = "KEY"
             [models.smart]\nprovider = "p"\ncontext = 9000`,
    env: { KEY: "dummy" },
    adapters: [new AskAdapter()],
    log: (entry) => log.push(entry),
  }
  const app = new Hono().route("/llm", createApp(options))
  const ask = async (body: object) =>
    app.request("/llm/ask", { method: "POST", headers: { "x-model": "smart" }, body: JSON.stringify(body) })
  const refused = await ask({})
  return {
    refused: [refused.status, await refused.json()],
    whole: await (await ask({ question: "Hi", mood: "calm" })).json(),
    streamed: await (await ask({ question: "Hi", stream: true })).text(),
    described: await (await app.request("/llm/who/smart")).json(),
    logged: log.slice(0, 3).map(({ method, status, model, backend, input_tokens, output_tokens }) =>
      [method, status, model, backend, input_tokens, output_tokens].join(" ").trim(),
    ),
  }
}

const client = new OpenAIChatAdapter()

/** One request and its reply, translated with no app. */
async function translate(provider: AnthropicAdapter | GeminiAdapter | OpenAIResponsesAdapter, prefix = "") {
  const losses = new Losses()
  const wire: WireRequest = { body: { model: "any", messages: [{ role: "user", content: "Hi" }] } }
  const request = client.parseRequest(wire, losses)
  const target: Target = { model: "m", issuer: provider.vendor, quirks: { vision: false } }
  const call: WireCall = provider.formatRequest(request, target, losses)
  const reply = await fetch(providerUrl + prefix + call.path, {
    method: "POST",
    headers: { ...call.headers, ...provider.authHeaders("dummy") },
    body: JSON.stringify(call.body),
  })
  const text = await reply.text()
  const response = provider.parseResponse(text, request, target)
  const parser: StreamParser = provider.createStreamParser(request, target)
  const chunks = [...parser.push(text.slice(0, 50)), ...parser.push(text.slice(50)), ...parser.end()]
  const formatter = client.createStreamFormatter(request, { losses, sealsInIds: false })
  const events: string = chunks.map((chunk) => formatter.formatStreamChunk(chunk)).join("")
  return {
    path: call.path,
    parts: response.choices[0].parts.map(describePart),
    folded: describeUsage(fold(chunks).usage),
    object: client.formatResponse(response, request, { losses }).object,
    stream: [formatter.contentType, events.includes("Checking."), formatter.formatStreamEnd().slice(-14)],
    error: provider.parseError(429, '{"error": {"message": "Slow down"}}').kind,
  }
}

function refuseLosses() {
  const losses = new Losses()
  const body = { messages: [{ role: "user", content: "Hi" }], logit_bias: { 1: 5 } }
  const request = client.parseRequest({ body }, losses)
  const { path } = new OllamaAdapter().formatRequest(request, { model: "m" }, losses)
  // @ts-expect-error This fails only if the types are real, and not `any`.
  const list: number = losses.list()
  try {
    losses.assertFaithful()
  } catch (error) {
    if (error instanceof ProxyError) return { path, list, status: client.createErrorResponse(error).status }
  }
}

/** Each adapter as a client's protocol, called with no more arguments than its own declaration asks for. */
function parseEachProtocol() {
  const messages = [{ role: "user", content: "Hi" }]
  const contents = [{ parts: [{ text: "Hi" }] }]
  const requests: InternalRequest[] = [
    new AnthropicAdapter().parseRequest({ body: { model: "m", messages } }),
    new GeminiAdapter().parseRequest({ body: { contents }, path: "/v1beta/models/m:generateContent" }),
    new OllamaAdapter().parseRequest({ body: { model: "m", messages }, path: "/api/chat" }, new Losses()),
    new OpenAIResponsesAdapter().parseRequest({ body: { model: "m", input: "Hi" } }, new Losses()),
  ]
  return requests.map(({ protocol, model, messages }) => [protocol, model, describePart(messages[0].parts[0])])
}

console.log(
  JSON.stringify({
    own: await serveOwnProtocol(),
    anthropic: await translate(new AnthropicAdapter()),
    gemini: await translate(new GeminiAdapter()),
    responses: await translate(new OpenAIResponsesAdapter(), "/v1"),
    parsed: parseEachProtocol(),
    strict: refuseLosses(),
  }),
)
