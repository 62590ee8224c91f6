import { forever, scriptedProvider, sse } from "../support/provider.js"

// The frozen files hold this provider's answers, so add to its script and change nothing that is there.

/** In a capsule's base64, these characters give the `+` and `/` that a tool-call id has to escape. */
const THINKING = "Is Zürich sunny??? >>> ☀️"
const CALL = { name: "weather", input: { city: "Zürich" } }

export const sealNamed = (name) => `${name}+/seal==`

/** By the end of the path: a sealed turn that calls a tool, or with `answering` the sealed answer after it. */
const TURNS = {
  "/messages": (answering, seal) => ({
    type: "message",
    content: [
      { type: "thinking", thinking: THINKING, signature: seal },
      ...(answering ? [] : [{ type: "redacted_thinking", data: sealNamed("redacted") }]),
      { type: "text", text: answering ? "Sunny." : "Checking." },
      ...(answering ? [] : [{ type: "tool_use", id: "c1", ...CALL }]),
    ],
    stop_reason: answering ? "end_turn" : "tool_use",
    usage: { input_tokens: 20, cache_read_input_tokens: 10, output_tokens: 20 },
  }),
  "/responses": (answering, seal) => ({
    status: "completed",
    output: [
      {
        type: "reasoning",
        id: answering ? "rs_2" : "rs_1",
        summary: [{ type: "summary_text", text: THINKING }],
        encrypted_content: seal,
      },
      {
        type: "message",
        role: "assistant",
        content: [{ type: "output_text", text: answering ? "Sunny." : "Checking." }],
      },
      ...(answering
        ? []
        : [{ type: "function_call", call_id: "c1", name: CALL.name, arguments: JSON.stringify(CALL.input) }]),
    ],
    usage: { input_tokens: 30, output_tokens: 20, input_tokens_details: { cached_tokens: 10 } },
  }),
  generatecontent: (answering, thoughtSignature) => ({
    candidates: [
      {
        content: {
          parts: [
            { text: THINKING, thought: true },
            ...(answering
              ? [{ text: "Sunny.", thoughtSignature }]
              : [
                  { text: "Checking." },
                  { functionCall: { name: CALL.name, args: CALL.input }, thoughtSignature },
                ]),
          ],
        },
        finishReason: "STOP",
      },
    ],
    usageMetadata: { promptTokenCount: 30, candidatesTokenCount: 20, totalTokenCount: 50 },
  }),
  "/chat/completions": (answering, data) => ({
    choices: [
      {
        message: {
          reasoning: THINKING,
          reasoning_details: [{ type: "reasoning.encrypted", data, index: 0 }],
          content: answering ? "Sunny." : "Checking.",
          tool_calls: answering
            ? undefined
            : [{ id: "c1", function: { name: CALL.name, arguments: JSON.stringify(CALL.input) } }],
        },
        finish_reason: answering ? "stop" : "tool_calls",
      },
    ],
    usage: { prompt_tokens: 30, completion_tokens: 20 },
  }),
}

/** Answers in the protocol of the path. The model `rate-limited` gets a 429, and `endless` never stops. */
export async function sealingProvider() {
  const provider = await scriptedProvider()
  provider.reply = (response, { path, text, body }) => {
    if (body.model === "rate-limited")
      return response.writeHead(429, { "retry-after": "60" }).end('{"error": {"message": "Slow down"}}')
    if (body.model === "endless")
      return forever(response, "", sse({ choices: [{ delta: { content: "x".repeat(10_000) } }] }), 1)
    if (path.endsWith("/embeddings")) return response.end('{"data": [{"index": 0, "embedding": [0.5, 1]}]}')
    if (/\/(speech|generations|moderations)$/.test(path)) return response.end("{}")
    const [, turn] = Object.entries(TURNS).find(([end]) => path.split("?")[0].toLowerCase().endsWith(end))
    const answering = text.includes("RESULT")
    const reply = turn(answering, sealNamed(answering ? "second" : "first"))
    response.end(path.includes("alt=sse") ? sse(reply) : JSON.stringify(reply))
  }
  return provider
}

/** The blocks of a provider's request that hold one of the seals above, so each seal with what it is for. */
export function sealedBlocks(value) {
  if (typeof value !== "object" || value === null) return []
  const members = Object.values(value)
  const sealed = members.some((member) => typeof member === "string" && member.endsWith(sealNamed("")))
  return sealed ? [value] : members.flatMap(sealedBlocks)
}
