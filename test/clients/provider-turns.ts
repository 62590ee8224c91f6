import { sse } from "../support/provider.js"

// One turn of a model, as each protocol's provider streams it. No adapter is used, so none checks itself.

const halves = (text) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)]

const WRITERS = {
  "openai-chat"({ thinking, text, calls, tokens }) {
    const deltas = [
      ...halves(thinking).map((reasoning_content) => ({ reasoning_content })),
      ...halves(text).map((content) => ({ content })),
      ...calls.flatMap(({ id, name, input }, index) => [
        { tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] },
        ...halves(JSON.stringify(input)).map((part) => ({
          tool_calls: [{ index, function: { arguments: part } }],
        })),
      ]),
    ]
    return sse(
      ...deltas.map((delta) => ({ choices: [{ index: 0, delta }] })),
      { choices: [{ index: 0, delta: {}, finish_reason: calls.length > 0 ? "tool_calls" : "stop" }] },
      { choices: [], usage: { prompt_tokens: tokens, completion_tokens: 20 } },
      "[DONE]",
    )
  },

  "openai-responses"({ thinking, seal, text, calls, tokens }) {
    const summary = [{ type: "summary_text", text: thinking }]
    const content = [{ type: "output_text", text, annotations: [] }]
    const output = [
      thinking && { type: "reasoning", id: `rs_${seal}`, summary, encrypted_content: seal },
      text && { type: "message", id: `msg_${seal}`, role: "assistant", content },
      ...calls.map(({ id, name, input }) => ({
        type: "function_call",
        id: `fc_${id}`,
        call_id: id,
        name,
        arguments: JSON.stringify(input),
      })),
    ].filter(Boolean)
    const usage = { input_tokens: tokens, output_tokens: 20 }
    return sse(
      { type: "response.created", response: { status: "in_progress", output: [] } },
      ...output.map((item, output_index) => ({ type: "response.output_item.done", output_index, item })),
      { type: "response.completed", response: { status: "completed", output, usage } },
    )
  },

  anthropic({ thinking, seal, text, calls, tokens }) {
    const blocks = [
      thinking && [
        { type: "thinking", thinking: "", signature: "" },
        { type: "thinking_delta", thinking },
        { type: "signature_delta", signature: seal },
      ],
      text && [{ type: "text", text: "" }, ...halves(text).map((text) => ({ type: "text_delta", text }))],
      ...calls.map(({ id, name, input }) => [
        { type: "tool_use", id, name, input: {} },
        ...halves(JSON.stringify(input)).map((partial_json) => ({ type: "input_json_delta", partial_json })),
      ]),
    ].filter(Boolean)
    const stop_reason = calls.length > 0 ? "tool_use" : "end_turn"
    return sse(
      { type: "message_start", message: { usage: { input_tokens: tokens } } },
      ...blocks.flatMap(([content_block, ...deltas], index) => [
        { type: "content_block_start", index, content_block },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 20 } },
      { type: "message_stop" },
    )
  },

  gemini({ thinking, seal, text, calls, tokens }) {
    const parts = [
      thinking && { text: thinking, thought: true },
      text && { text },
      // Gemini signs the first of a turn's calls, and gives them no ids.
      ...calls.map(({ name, input }, at) => ({
        functionCall: { name, args: input },
        thoughtSignature: at === 0 ? seal : undefined,
      })),
    ].filter(Boolean)
    return sse(...parts.map((part) => ({ candidates: [{ content: { role: "model", parts: [part] } }] })), {
      candidates: [{ finishReason: "STOP" }],
      usageMetadata: { promptTokenCount: tokens, candidatesTokenCount: 20, totalTokenCount: tokens + 20 },
    })
  },

  ollama({ thinking, text, calls, tokens }) {
    const tool_calls = calls.map(({ name, input }) => ({ function: { name, arguments: input } }))
    return [
      ...[{ thinking }, { content: text }, { tool_calls }].map((message) => ({ message, done: false })),
      { done: true, done_reason: "stop", prompt_eval_count: tokens, eval_count: 20 },
    ]
      .map((line) => `${JSON.stringify(line)}\n`)
      .join("")
  },
}

let turns = 0

/** `calls` are pairs of a tool's name and its input. */
export function writeTurn(protocol, { thinking = "", seal = "", text = "", calls = [], tokens = 1000 }) {
  const turn = ++turns
  const named = calls.map(([name, input], at) => ({ id: `call_${turn}_${at}`, name, input }))
  return WRITERS[protocol]({ thinking, seal, text, calls: named, tokens })
}
