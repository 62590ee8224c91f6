import Anthropic from "@anthropic-ai/sdk"
import { GoogleGenAI } from "@google/genai"
import { Ollama } from "ollama"
import OpenAI from "openai"
import { foldEvents, NO_RETRIES } from "./interactions.js"

// Each protocol's official SDK behind one interface. `ask` gives what the SDK made of the reply, and
// `history`, which is what a client of that protocol would send next, with a result for every call.

export const openai = (url, options = {}) =>
  new OpenAI({ baseURL: `${url}/v1`, apiKey: "dummy", maxRetries: 0, ...options })
export const anthropic = (url, options = {}) =>
  new Anthropic({ baseURL: url, apiKey: "dummy", maxRetries: 0, ...options })
export const gemini = (url) => new GoogleGenAI({ apiKey: "dummy", httpOptions: { baseUrl: url } })
export const ollama = (url) => new Ollama({ host: url, headers: { authorization: "Bearer dummy" } })

export async function collect(stream) {
  const items = []
  for await (const item of await stream) items.push(item)
  return items
}

const joined = (items, pick) => items.map((item) => pick(item) || "").join("")

function parsed(text) {
  try {
    return JSON.parse(text)
  } catch {
    return text
  }
}

const asFunctions = (tools) => tools?.map((tool) => ({ type: "function", function: tool }))

export const CLIENTS = {
  async "openai-chat"(
    url,
    { model, stream, prompt = "Hi", tools, history = [{ role: "user", content: prompt }], extra },
  ) {
    const body = { model, messages: history, tools: asFunctions(tools), ...extra }
    let thinking = ""
    // The SDK's helper keeps only the last piece of a field that it does not know.
    const reply = stream
      ? await openai(url)
          .chat.completions.stream({ ...body, stream_options: { include_usage: true } })
          .on("chunk", ({ choices: [choice] }) => {
            thinking += (choice?.index === 0 && choice.delta.reasoning_content) || ""
          })
          .finalChatCompletion()
      : await openai(url).chat.completions.create(body)
    const [{ message, finish_reason }] = reply.choices
    const calls = message.tool_calls ?? []
    // Only standard fields go back, as most clients have it.
    const kept = calls.map(({ id, type, function: called }) => ({
      id,
      type,
      function: called && { name: called.name, arguments: called.arguments },
    }))
    return {
      text: (message.content ?? "") + (message.refusal ?? ""),
      thinking: stream ? thinking : (message.reasoning_content ?? ""),
      calls: calls.map(({ function: called, custom }) =>
        called ? [called.name, parsed(called.arguments)] : [custom.name, custom.input],
      ),
      ids: calls.map(({ id }) => id),
      finish: { tool_calls: "calls", content_filter: "filter" }[finish_reason] ?? finish_reason,
      usage: reply.usage ? [reply.usage.prompt_tokens, reply.usage.completion_tokens] : undefined,
      cached: reply.usage?.prompt_tokens_details?.cached_tokens,
      history: [
        ...history,
        {
          role: "assistant",
          content: message.content,
          reasoning_content: stream ? thinking : message.reasoning_content,
          tool_calls: kept,
        },
        ...calls.map(({ id }) => ({ role: "tool", tool_call_id: id, content: "RESULT" })),
      ],
    }
  },

  async "openai-responses"(
    url,
    { model, stream, prompt = "Hi", tools, history = [{ role: "user", content: prompt }], extra },
  ) {
    const body = {
      model,
      input: history,
      tools: tools?.map((tool) => ({ type: "function", ...tool })),
      store: false,
      ...extra,
    }
    const deltas = { text: "", thinking: "" }
    const reply = stream
      ? await openai(url)
          .responses.stream(body)
          .on("event", ({ type, delta }) => {
            if (/(output_text|refusal)\.delta/.test(type)) deltas.text += delta
            if (/reasoning.*text\.delta/.test(type)) deltas.thinking += delta
          })
          .finalResponse()
      : await openai(url).responses.create(body)
    const output = reply.output.map(({ parsed_arguments, ...item }) => item)
    const calls = output.filter(({ type }) => type === "function_call" || type === "custom_tool_call")
    const text = joined(
      output.flatMap((item) => (item.type === "message" ? item.content : [])),
      (part) => part.text ?? part.refusal,
    )
    const thoughts = output.filter(({ type }) => type === "reasoning")
    const thinking = joined(
      thoughts,
      ({ summary, content }) =>
        joined(content ?? [], (part) => part.text) || summary.map((part) => part.text).join("\n\n"),
    )
    if (stream && (deltas.text !== text || deltas.thinking !== thinking))
      throw new Error("The deltas do not add up to the final response")
    return {
      text,
      thinking,
      calls: calls.map((call) => [
        call.name,
        call.input === undefined ? parsed(call.arguments) : { input: call.input },
      ]),
      ids: calls.map(({ call_id }) => call_id),
      finish:
        { max_output_tokens: "length", content_filter: "filter" }[reply.incomplete_details?.reason] ??
        (calls.length > 0 ? "calls" : "stop"),
      usage: reply.usage ? [reply.usage.input_tokens, reply.usage.output_tokens] : undefined,
      cached: reply.usage?.input_tokens_details.cached_tokens,
      history: [
        ...history,
        ...output,
        ...calls.map(({ call_id }) => ({ type: "function_call_output", call_id, output: "RESULT" })),
      ],
    }
  },

  async anthropic(
    url,
    { model, stream, prompt = "Hi", tools, history = [{ role: "user", content: prompt }], extra },
  ) {
    const body = {
      model,
      max_tokens: 4096,
      messages: history,
      tools: tools?.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })),
      ...extra,
    }
    const { content, stop_reason, usage } = stream
      ? await anthropic(url).messages.stream(body).finalMessage()
      : await anthropic(url).messages.create(body)
    const calls = content.filter(({ type }) => type === "tool_use")
    const results = calls.map(({ id }) => ({ type: "tool_result", tool_use_id: id, content: "RESULT" }))
    return {
      text: joined(content, (block) => block.type === "text" && block.text),
      thinking: joined(content, (block) => block.thinking),
      calls: calls.map(({ name, input }) => [name, input]),
      ids: calls.map(({ id }) => id),
      finish:
        {
          end_turn: "stop",
          stop_sequence: "stop",
          max_tokens: "length",
          tool_use: "calls",
          refusal: "filter",
        }[stop_reason] ?? stop_reason,
      usage: [
        usage.input_tokens + (usage.cache_read_input_tokens ?? 0) + (usage.cache_creation_input_tokens ?? 0),
        usage.output_tokens,
      ],
      cached: usage.cache_read_input_tokens,
      history: [
        ...history,
        { role: "assistant", content },
        ...(results.length > 0 ? [{ role: "user", content: results }] : []),
      ],
    }
  },

  async gemini(
    url,
    { model, stream, prompt = "Hi", tools, history = [{ role: "user", parts: [{ text: prompt }] }], extra },
  ) {
    const functionDeclarations = tools?.map(({ parameters, ...tool }) => ({
      ...tool,
      parametersJsonSchema: parameters,
    }))
    const body = {
      model,
      contents: history,
      config: { tools: tools && [{ functionDeclarations }], ...extra },
    }
    const chunks = stream
      ? await collect(gemini(url).models.generateContentStream(body))
      : [await gemini(url).models.generateContent(body)]
    const candidates = chunks.flatMap((chunk) => chunk.candidates ?? []).filter(({ index }) => index === 0)
    const parts = candidates.flatMap(({ content }) => content.parts)
    const calls = parts.flatMap(({ functionCall }) => functionCall ?? [])
    const usage = chunks.at(-1).usageMetadata
    const reason = candidates.at(-1).finishReason
    const results = calls.map(({ id, name }) => ({
      functionResponse: { id, name, response: { output: "RESULT" } },
    }))
    return {
      text: joined(parts, (part) => !part.thought && part.text),
      thinking: joined(parts, (part) => part.thought && part.text),
      calls: calls.map(({ name, args }) => [name, args]),
      ids: calls.map(({ id }) => id),
      finish:
        { MAX_TOKENS: "length", SAFETY: "filter" }[reason] ??
        (reason && (calls.length > 0 ? "calls" : "stop")),
      usage: usage && [
        (usage.promptTokenCount ?? 0) + (usage.toolUsePromptTokenCount ?? 0),
        (usage.candidatesTokenCount ?? 0) + (usage.thoughtsTokenCount ?? 0),
      ],
      cached: usage?.cachedContentTokenCount,
      // Like Gemini CLI, it sends signatures back, but no thoughts.
      history: [
        ...history,
        { role: "model", parts: parts.filter((part) => !part.thought) },
        ...(results.length > 0 ? [{ role: "user", parts: results }] : []),
      ],
    }
  },

  async "gemini-interactions"(
    url,
    { model, stream, prompt = "Hi", tools, history = [{ type: "text", text: prompt }], extra },
  ) {
    const functions = tools?.map((tool) => ({ type: "function", ...tool }))
    const body = { model, input: history, tools: functions, store: false, stream, ...extra }
    const reply = await gemini(url).interactions.create(body, NO_RETRIES)
    const { steps, status, usage } = stream ? foldEvents(await collect(reply)) : reply
    const textUnder = (key) =>
      joined(
        steps.flatMap((step) => step[key] ?? []),
        (block) => block.text,
      )
    const calls = steps.filter(({ type }) => type === "function_call")
    return {
      text: textUnder("content"),
      thinking: textUnder("summary"),
      calls: calls.map((call) => [call.name, call.arguments]),
      ids: calls.map(({ id }) => id),
      finish: { completed: "stop", requires_action: "calls", incomplete: "length", failed: "filter" }[status],
      usage: usage && [
        usage.total_input_tokens,
        usage.total_output_tokens + (usage.total_thought_tokens ?? 0),
      ],
      cached: usage?.total_cached_tokens,
      history: [
        ...history,
        ...steps,
        ...calls.map(({ id, name }) => ({ type: "function_result", call_id: id, name, result: "RESULT" })),
      ],
    }
  },

  async ollama(
    url,
    { model, stream, prompt = "Hi", tools, history = [{ role: "user", content: prompt }], extra },
  ) {
    const body = { model, messages: history, tools: asFunctions(tools), ...extra }
    const lines = stream
      ? await collect(ollama(url).chat({ ...body, stream: true }))
      : [await ollama(url).chat({ ...body, stream: false })]
    const calls = lines.flatMap(({ message }) => message.tool_calls ?? [])
    const [text, thinking] = ["content", "thinking"].map((field) =>
      joined(lines, ({ message }) => message[field]),
    )
    const last = lines.at(-1)
    return {
      text,
      thinking,
      calls: calls.map(({ function: called }) => [called.name, called.arguments]),
      ids: calls.map(({ id }) => id),
      finish: last.done_reason === "stop" && calls.length > 0 ? "calls" : last.done_reason,
      usage: last.prompt_eval_count === undefined ? undefined : [last.prompt_eval_count, last.eval_count],
      history: [
        ...history,
        {
          role: "assistant",
          content: text,
          thinking,
          tool_calls: calls.map(({ id, function: called }) => ({ id, function: called })),
        },
        ...calls.map(({ function: called }) => ({ role: "tool", tool_name: called.name, content: "RESULT" })),
      ],
    }
  },
}

export const CLIENT_PROTOCOLS = Object.keys(CLIENTS)

export const TOOLS = [
  {
    name: "weather",
    description: "The forecast.",
    parameters: {
      type: "object",
      properties: { city: { type: "string" }, days: { type: "integer" } },
      required: ["city"],
    },
  },
  { name: "clock", description: "The time.", parameters: { type: "object", properties: {} } },
]

/** The JSON of each `data:` line. */
export function events(text) {
  return [...text.matchAll(/^data: (.*)$/gm)].map(([, data]) => (data === "[DONE]" ? data : JSON.parse(data)))
}
