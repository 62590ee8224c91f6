import { once } from "node:events"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { afterAll } from "vitest"
import { refusalOf } from "./strict/index.js"

export const PROTOCOLS = ["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"]

const servers = []
afterAll(() => {
  for (const server of servers) server.close().closeAllConnections()
})

export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1")
  servers.push(server)
  await once(server, "listening")
  return `http://127.0.0.1:${server.address().port}`
}

/**
 * A provider on loopback that answers as `reply` says: a body, `{status, headers, body}`, or a function of the response.
 * A request that the real provider would refuse gets that refusal instead, which is kept as its `refusal`.
 * Questions about its models are kept apart, in `questions`, and are answered with `models` or else a 404.
 */
export async function scriptedProvider({ strict = true } = {}) {
  const provider = {
    requests: [],
    reply: undefined,
    questions: [],
    models: undefined,
    get last() {
      return provider.requests.at(-1)
    },
    url: await listen(async (request, response) => {
      const body = await text(request)
      if (/(\/models|\/api\/(tags|show))(\?|$)/.test(request.url)) {
        provider.questions.push({
          path: request.url,
          headers: request.headers,
          body: body && JSON.parse(body),
        })
        return response.writeHead(provider.models ? 200 : 404).end(JSON.stringify(provider.models ?? {}))
      }
      provider.requests.push({
        path: request.url,
        headers: request.headers,
        text: body,
        body: body && JSON.parse(body),
      })
      provider.last.refusal = strict ? refusalOf(provider.last) : undefined
      const reply = provider.last.refusal ?? provider.reply
      if (typeof reply === "function") return reply(response, provider.last)
      const {
        status = 200,
        headers = {},
        body: sent,
      } = typeof reply === "object" && "body" in reply ? reply : { body: reply }
      response.writeHead(status, headers).end(typeof sent === "string" ? sent : JSON.stringify(sent))
    }),
  }
  return provider
}

/** One provider for each protocol, named after it, all at one address. */
export function providersToml(url) {
  const base = (protocol) => (protocol.startsWith("openai") ? `${url}/v1` : url)
  return PROTOCOLS.map(
    (protocol) =>
      `[providers.${protocol}]\nprotocol = "${protocol}"\nbase_url = "${base(protocol)}"\nretries = 0\n`,
  ).join("")
}

export const sse = (...events) =>
  events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join("")

/** A chat stream: each argument is a delta, or a whole choice if it has a `finish_reason`. */
export function chatStream(...deltas) {
  const choices = deltas.map((delta) =>
    "finish_reason" in delta ? { index: 0, delta: {}, ...delta } : { index: 0, delta },
  )
  return sse(
    ...choices.map((choice) => ({ choices: [choice] })),
    { choices: [], usage: { prompt_tokens: 11, completion_tokens: 7 } },
    "[DONE]",
  )
}

export const chatAnswer = (content = "Hello") => chatStream({ content }, { finish_reason: "stop" })

const ARGUMENTS = { city: "Zürich", days: 2 }

/** The same turn in each protocol: signed thinking, text, and two calls; 30 tokens in, 10 of them cached, and 20 out. */
export const TURN = {
  thinking: "Let me think.",
  text: "Checking.",
  calls: [
    ["weather", ARGUMENTS],
    ["clock", {}],
  ],
}

export const TURNS = {
  "openai-chat": sse(
    { choices: [{ delta: { role: "assistant", reasoning_content: TURN.thinking } }] },
    { choices: [{ delta: { content: TURN.text } }] },
    {
      choices: [
        {
          delta: {
            tool_calls: [{ index: 0, id: "c1", function: { name: "weather", arguments: '{"city":"Zür' } }],
          },
        },
      ],
    },
    { choices: [{ delta: { tool_calls: [{ index: 0, function: { arguments: 'ich","days":2}' } }] } }] },
    {
      choices: [
        {
          delta: { tool_calls: [{ index: 1, id: "c2", function: { name: "clock", arguments: "" } }] },
          finish_reason: "tool_calls",
        },
      ],
    },
    {
      choices: [],
      usage: { prompt_tokens: 30, completion_tokens: 20, prompt_tokens_details: { cached_tokens: 10 } },
    },
    "[DONE]",
  ),
  "openai-responses": JSON.stringify({
    status: "completed",
    output: [
      {
        type: "reasoning",
        id: "rs_1",
        summary: [{ type: "summary_text", text: TURN.thinking }],
        encrypted_content: "SEAL+/==",
      },
      {
        type: "message",
        id: "msg_1",
        role: "assistant",
        content: [{ type: "output_text", text: TURN.text, annotations: [] }],
      },
      {
        type: "function_call",
        id: "fc_1",
        call_id: "c1",
        name: "weather",
        arguments: JSON.stringify(ARGUMENTS),
      },
      { type: "function_call", id: "fc_2", call_id: "c2", name: "clock", arguments: "" },
    ],
    usage: { input_tokens: 30, output_tokens: 20, input_tokens_details: { cached_tokens: 10 } },
  }),
  anthropic: JSON.stringify({
    type: "message",
    content: [
      { type: "thinking", thinking: TURN.thinking, signature: "SEAL+/==" },
      { type: "text", text: TURN.text },
      { type: "tool_use", id: "c1", name: "weather", input: ARGUMENTS },
      { type: "tool_use", id: "c2", name: "clock", input: {} },
    ],
    stop_reason: "tool_use",
    usage: { input_tokens: 20, cache_read_input_tokens: 10, output_tokens: 20 },
  }),
  gemini: sse(
    { candidates: [{ content: { parts: [{ text: TURN.thinking, thought: true }, { text: TURN.text }] } }] },
    {
      candidates: [
        {
          content: {
            parts: [
              { functionCall: { name: "weather", args: ARGUMENTS }, thoughtSignature: "SEAL+/==" },
              { functionCall: { name: "clock" } },
            ],
          },
          finishReason: "STOP",
        },
      ],
      usageMetadata: {
        promptTokenCount: 30,
        cachedContentTokenCount: 10,
        candidatesTokenCount: 15,
        thoughtsTokenCount: 5,
        totalTokenCount: 50,
      },
    },
  ),
  ollama: [
    { message: { thinking: TURN.thinking } },
    { message: { content: TURN.text } },
    {
      message: {
        tool_calls: [
          { function: { name: "weather", arguments: ARGUMENTS } },
          { function: { name: "clock", arguments: {} } },
        ],
      },
    },
    { done: true, done_reason: "stop", prompt_eval_count: 30, eval_count: 20 },
  ]
    .map((line) => `${JSON.stringify(line)}\n`)
    .join(""),
}

/** Makes the provider begin each answer and hold it open. Returns the way to finish them all. */
export function heldStream(provider) {
  const held = []
  provider.reply = (response) =>
    held.push(response) && response.write(sse({ choices: [{ delta: { content: "Begun" } }] }))
  return () => {
    for (const response of held) response.end(chatAnswer(" and ended"))
  }
}

/** Writes for as long as anyone listens. */
export function forever(response, opening, piece, everyMs = 0) {
  response.write(opening)
  const more = () => response.destroyed || response.write(piece, () => setTimeout(more, everyMs))
  more()
}
