// The two protocols of the benchmarks, as a client writes them and as a provider answers.

export type Protocol = "anthropic" | "openai-chat"

/** The last message tells the scripted upstream what to answer, so that every reply can be checked. */
export interface Order {
  mark: string
  chunks: number
  gapMs: number
}

export const wordOf = ({ mark }: Order, at: number): string => (at === 0 ? mark : ` w${at}`)

export function answerTo(order: Order): string {
  return Array.from({ length: order.chunks }, (_, at) => wordOf(order, at)).join("")
}

interface Turn {
  id: string
  input: object
  result: string
}

interface Conversation {
  system?: string
  tools: { name: string; description: string; schema: object }[]
  turns: Turn[]
}

export function sourceCode(seed: number, length: number): string {
  let text = ""
  for (let line = 0; text.length < length; line++)
    text += `${line + 1}→  const value${seed}_${line} = await load("item-${line}", { retries: ${line % 5} })\n`
  return text
}

/** As a coding agent's: a long system prompt, twenty tools, and a tool loop that has read many files. */
function conversationOf(bytes: number): Conversation {
  if (bytes === 0) return { tools: [], turns: [] }
  const property = { type: "string", description: "What the tool should act on, as an absolute path." }
  const schema = {
    type: "object",
    properties: { path: property, pattern: property, limit: { type: "integer" } },
    required: ["path"],
  }
  const prose = (length: number): string =>
    "Read a file before you change it, and say what you found. ".repeat(length / 58)
  return {
    system: prose(12_000),
    tools: Array.from({ length: 20 }, (_, at) => ({ name: `tool_${at}`, description: prose(1100), schema })),
    turns: Array.from({ length: Math.round((bytes - 40_000) / 4000) }, (_, at) => ({
      id: `call_${at}`,
      input: { path: `/project/src/file-${at}.ts`, limit: 200 },
      result: sourceCode(at, 3450),
    })),
  }
}

const TASK = { role: "user", content: "Find the fault." }
const SAID = "I will read the next file."
/** Stands in a body for the order, until each request fills in its own. */
export const ORDER = "ORDER-HERE"

/** How a provider answers. */
export interface Answers {
  whole(text: string): object
  /** The events before the first word, for a word, and after the last. */
  opening: string
  word(text: string): string
  closing: string
}

interface Dialect extends Answers {
  path: string
  request(conversation: Conversation): object
}

const data = (event: object): string => `data: ${JSON.stringify(event)}\n\n`
const named = (event: { type: string; [field: string]: unknown }): string =>
  `event: ${event.type}\n${data(event)}`
const HEAD = { id: "chatcmpl-1", created: 1_700_000_000, model: "m" }
const USAGE = { prompt_tokens: 20, completion_tokens: 10, total_tokens: 30 }
const chunk = (delta: object, finish_reason: string | null = null): string =>
  data({ ...HEAD, object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason }] })
const MESSAGE = {
  id: "msg_1",
  type: "message",
  role: "assistant",
  model: "m",
  usage: { input_tokens: 20, output_tokens: 10 },
}

export const DIALECTS: Record<Protocol, Dialect> = {
  "openai-chat": {
    path: "/v1/chat/completions",
    request: ({ system, tools, turns }) => ({
      tools:
        system &&
        tools.map(({ schema, ...tool }) => ({ type: "function", function: { ...tool, parameters: schema } })),
      messages: [
        ...(system ? [{ role: "system", content: system }, TASK] : []),
        ...turns.flatMap(({ id, input, result }) => [
          {
            role: "assistant",
            content: SAID,
            tool_calls: [
              { id, type: "function", function: { name: "tool_1", arguments: JSON.stringify(input) } },
            ],
          },
          { role: "tool", tool_call_id: id, content: result },
        ]),
        { role: "user", content: ORDER },
      ],
    }),
    whole: (content) => ({
      ...HEAD,
      object: "chat.completion",
      choices: [{ index: 0, message: { role: "assistant", content }, finish_reason: "stop" }],
      usage: USAGE,
    }),
    opening: chunk({ role: "assistant", content: "" }),
    word: (content) => chunk({ content }),
    closing: `${chunk({}, "stop")}${data({ ...HEAD, object: "chat.completion.chunk", choices: [], usage: USAGE })}data: [DONE]\n\n`,
  },
  anthropic: {
    path: "/v1/messages",
    request: ({ system, tools, turns }) => ({
      system,
      tools: system && tools.map(({ schema, ...tool }) => ({ ...tool, input_schema: schema })),
      messages: [
        ...(system ? [TASK] : []),
        ...turns.flatMap(({ id, input, result }) => [
          {
            role: "assistant",
            content: [
              { type: "text", text: SAID },
              { type: "tool_use", id, name: "tool_1", input },
            ],
          },
          { role: "user", content: [{ type: "tool_result", tool_use_id: id, content: result }] },
        ]),
        { role: "user", content: ORDER },
      ],
    }),
    whole: (text) => ({ ...MESSAGE, content: [{ type: "text", text }], stop_reason: "end_turn" }),
    opening:
      named({ type: "message_start", message: { ...MESSAGE, content: [], stop_reason: null } }) +
      named({ type: "content_block_start", index: 0, content_block: { type: "text", text: "" } }),
    word: (text) => named({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } }),
    closing:
      named({ type: "content_block_stop", index: 0 }) +
      named({ type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 10 } }) +
      named({ type: "message_stop" }),
  },
}

const completion = (text: string, finish_reason: string | null = null): object => ({
  ...HEAD,
  object: "text_completion",
  choices: [{ index: 0, text, finish_reason }],
})

/** To a raw prompt. */
export const COMPLETIONS: Answers = {
  whole: (text) => completion(text, "stop"),
  opening: "",
  word: (text) => data(completion(text)),
  closing: `${data({ ...completion("", "stop"), usage: USAGE })}data: [DONE]\n\n`,
}

/** An agent's request of about this size, whose last message is `ORDER`. */
export function agentBody(protocol: Protocol, model: string, bytes: number, stream: boolean): object {
  return { model, max_tokens: 4096, stream, ...DIALECTS[protocol].request(conversationOf(bytes)) }
}

export function bodyMaker(
  protocol: Protocol,
  model: string,
  bytes: number,
  stream: boolean,
): (order: Order) => Buffer {
  return orderFiller(agentBody(protocol, model, bytes, stream), bytes)
}

/** Makes copies of a body, each with its own order. The provider must get about so many bytes. */
export function orderFiller(body: object, bytes: number): (order: Order) => Buffer {
  const [before = "", after = ""] = JSON.stringify(body).split(ORDER)
  const start = Buffer.from(before)
  return ({ mark, chunks, gapMs }) =>
    Buffer.concat([start, Buffer.from(`ORDER:${mark}:${chunks}:${gapMs}:${bytes}:${after}`)])
}

/** The text of a reply in either protocol, streamed or not. */
export function textOf(reply: string): string {
  const events = reply.startsWith("{")
    ? [reply]
    : [...reply.matchAll(/^data: (\{.*)$/gm)].map(([, event]) => event)
  return events
    .map((event) => {
      const { choices: [choice] = [], content: [block] = [], delta } = JSON.parse(event ?? "")
      return (choice?.delta ?? choice?.message)?.content ?? block?.text ?? delta?.text ?? ""
    })
    .join("")
}
