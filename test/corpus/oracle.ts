import { valuesIn } from "./recorded.js"

// The expected content of a recorded reply. It is worked out from the whole body, without the product's code.

const joined = (items, pick) => items.map((item) => pick(item) || "").join("")

/** Stands between texts that the provider sent as separate messages, or with a hosted tool's work between them. */
export const BREAK = "\0"

function argumentsOf(text) {
  try {
    return JSON.parse(text?.trim() || "{}") ?? {}
  } catch {
    return text
  }
}

const READERS = {
  "openai-chat"(values, body) {
    const choices = values.flatMap((value) => value.choices ?? []).filter(({ index }) => !index)
    if (choices.length === 0 || choices.some(({ error }) => error)) return { error: true }
    const streamed = /^data:/m.test(body)
    const deltas = choices.map((choice) => (streamed ? choice.delta : choice.message) ?? {})
    const blocks = deltas.flatMap(({ content }) =>
      typeof content === "string" ? [{ text: content }] : (content ?? []),
    )
    const calls = []
    for (const piece of deltas.flatMap(
      ({ tool_calls, function_call }) => tool_calls ?? (function_call ? [{ function: function_call }] : []),
    )) {
      const known =
        streamed && calls.findLast(({ id, index }) => (piece.id ? id === piece.id : index === piece.index))
      if (known) known.text += piece.function.arguments ?? ""
      else calls.push({ ...piece, text: piece.function.arguments ?? "" })
    }
    const reasons = choices.map(({ finish_reason }) => finish_reason)
    const cut = ({ text }) => /^\s*\{/.test(text) && !text.trimEnd().endsWith("}")
    if (calls.some(cut) && !reasons.includes("length")) return { error: true }
    const usage = values
      .map((value) => value.usage ?? value.x_groq?.usage)
      .findLast((counts) => counts?.prompt_tokens != null)
    return {
      text: joined(blocks, (block) => block.text) + joined(deltas, (delta) => delta.refusal),
      thinking:
        joined(
          deltas,
          (delta) =>
            delta.reasoning_content ||
            delta.reasoning ||
            joined(delta.reasoning_details ?? [], (item) => item.text ?? item.summary),
        ) +
        joined(
          blocks.flatMap((block) => block.thinking ?? []),
          (item) => item.text,
        ),
      calls: calls.map((call) => [
        call.function.name,
        call.text === "" && reasons.includes("length") ? "" : argumentsOf(call.text),
      ]),
      finish: reasons.includes("length") ? "length" : reasons.includes("content_filter") ? "filter" : "stop",
      usage: usage && [
        usage.prompt_tokens,
        Math.max(usage.completion_tokens, usage.total_tokens - usage.prompt_tokens),
      ],
    }
  },

  "openai-responses"(values) {
    const response = values.findLast((value) => value.response)?.response ?? values[0]
    if (response.status !== "completed" && response.status !== "incomplete") return { error: true }
    const done = values.filter(({ type }) => type === "response.output_item.done").map(({ item }) => item)
    const items = response.output.length > 0 ? response.output : done
    const calls = items.filter(({ type }) => type === "function_call" || type === "custom_tool_call")
    return {
      text: joined(
        items.flatMap((item) => (item.type === "message" ? [{ text: BREAK }, ...item.content] : [])),
        (part) => part.text ?? part.refusal,
      ),
      thinking: joined(
        items.filter(({ type }) => type === "reasoning"),
        ({ content, summary }) =>
          joined(content ?? [], (part) => part.text) || (summary ?? []).map((part) => part.text).join("\n\n"),
      ),
      calls: calls.map((call) => [
        call.name,
        call.input === undefined ? argumentsOf(call.arguments) : { input: call.input },
      ]),
      finish: response.status === "incomplete" ? "length" : "stop",
      usage: response.usage
        ? [response.usage.input_tokens, response.usage.total_tokens - response.usage.input_tokens]
        : undefined,
    }
  },

  anthropic(values) {
    const message = values[0].message ?? values[0]
    const deltasOf = (index) =>
      values
        .filter((event) => event.type === "content_block_delta" && event.index === index)
        .map(({ delta }) => delta)
    const started = values
      .filter(({ type }) => type === "content_block_start")
      .map(({ index, content_block }) => ({ ...content_block, deltas: deltasOf(index) }))
    const blocks = [...message.content.map((block) => ({ ...block, deltas: [] })), ...started]
    const whole = (type, field) =>
      joined(
        blocks,
        (block) => block.type === type && block[field] + joined(block.deltas, (delta) => delta[field]),
      )
    const last = values.findLast(({ type }) => type === "message_delta")
    const count = (key) => last?.usage?.[key] ?? message.usage[key] ?? 0
    return {
      text: joined(blocks, ({ type, text, deltas }) =>
        type === "text"
          ? text + joined(deltas, (delta) => delta.text)
          : !/thinking|^tool_use/.test(type) && BREAK,
      ),
      thinking: whole("thinking", "thinking"),
      calls: blocks
        .filter(({ type }) => type === "tool_use")
        .map(({ name, input, deltas }) => [
          name,
          argumentsOf(joined(deltas, (delta) => delta.partial_json) || JSON.stringify(input)),
        ]),
      finish:
        { max_tokens: "length", refusal: "filter" }[last?.delta.stop_reason ?? message.stop_reason] ?? "stop",
      usage: [
        count("input_tokens") + count("cache_read_input_tokens") + count("cache_creation_input_tokens"),
        count("output_tokens"),
      ],
    }
  },

  gemini(values) {
    const candidates = values.flatMap((value) => value.candidates ?? []).filter(({ index }) => !index)
    const parts = candidates.flatMap(({ content }) => content?.parts ?? [])
    const calls = []
    for (const { name, args, partialArgs = [] } of parts.flatMap((part) => part.functionCall ?? [])) {
      if (name) calls.push([name, { ...args }])
      for (const { jsonPath, stringValue } of partialArgs) {
        const keys = jsonPath.match(/\w+/g)
        const target = keys
          .slice(0, -1)
          .reduce(
            (at, key, n) => Object.assign(at, { [key]: at[key] ?? (/^\d/.test(keys[n + 1]) ? [] : {}) })[key],
            calls.at(-1)[1],
          )
        target[keys.at(-1)] = (target[keys.at(-1)] ?? "") + stringValue
      }
    }
    const usage = values.map((value) => value.usageMetadata).findLast((counts) => counts?.totalTokenCount)
    const output = usage && (usage.candidatesTokenCount ?? 0) + (usage.thoughtsTokenCount ?? 0)
    return {
      text: joined(parts, (part) =>
        part.text === undefined &&
        !part.functionCall &&
        Object.keys(part).some((key) => !key.startsWith("thought"))
          ? BREAK
          : !part.thought && part.text,
      ),
      thinking: joined(parts, (part) => part.thought && part.text),
      calls,
      finish:
        { MAX_TOKENS: "length", SAFETY: "filter" }[
          candidates.findLast((one) => one.finishReason)?.finishReason
        ] ?? "stop",
      usage: usage && [usage.totalTokenCount - output, output],
    }
  },

  ollama(values) {
    const last = values.at(-1)
    return {
      text: joined(values, (line) => line.message?.content ?? line.response),
      thinking: joined(values, (line) => line.message?.thinking ?? line.thinking),
      calls: values
        .flatMap((line) => line.message?.tool_calls ?? [])
        .map(({ function: called }) => [called.name, called.arguments]),
      finish: last.done_reason === "length" ? "length" : "stop",
      usage:
        (last.prompt_eval_count ?? last.eval_count) === undefined
          ? undefined
          : [last.prompt_eval_count ?? 0, last.eval_count ?? 0],
    }
  },
}

export function expectedOf(protocol, { status, body }) {
  const values = valuesIn(body)
  if (status !== 200 || values.some(({ error, type }) => error || type === "error")) return { error: true }
  const expected = READERS[protocol](values, body)
  return expected.finish === "stop" && expected.calls.length > 0 ? { ...expected, finish: "calls" } : expected
}
