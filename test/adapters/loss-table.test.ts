import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { ROOT } from "../support/processes.js"
import { PROTOCOLS } from "../support/provider.js"
import { translate } from "../support/translate.js"

// Each feature is requested in every protocol that has it. The table in the docs must list the reported losses.

const user = (content) => ({ role: "user", content })
const schema = { type: "object", properties: { a: { type: "string" } } }
const chatTool = (more) => ({
  tools: [{ type: "function", function: { name: "f", parameters: schema, ...more } }],
})
const responsesTool = (more) => ({ tools: [{ type: "function", name: "f", parameters: schema, ...more }] })
const anthropicTool = (more) => ({ tools: [{ name: "f", input_schema: schema, ...more }] })
const geminiTool = { tools: [{ functionDeclarations: [{ name: "f" }] }] }
const config = (generationConfig) => ({ generationConfig })
const geminiPart = (part) => ({ contents: [{ parts: [part] }] })
const userPart = (part) => ({ messages: [user([part])] })
const input = (part) => ({ input: [user([part])] })
const PDF = "data:application/pdf;base64,JVBERi0="

/** In the order of PROTOCOLS: chat, Responses, Anthropic, Gemini, Ollama. */
const FEATURES = {
  stop: [
    { stop: "x" },
    null,
    { stop_sequences: ["x"] },
    config({ stopSequences: ["x"] }),
    { options: { stop: ["x"] } },
  ],
  seed: [{ seed: 1 }, null, null, config({ seed: 1 }), { options: { seed: 1 } }],
  top_k: [{ top_k: 5 }, null, { top_k: 5 }, config({ topK: 5 }), { options: { top_k: 5 } }],
  "min_p and repeat penalty": [{ min_p: 0.1 }, null, null, null, { options: { min_p: 0.1 } }],
  penalties: [
    { presence_penalty: 1 },
    { presence_penalty: 1 },
    null,
    config({ presencePenalty: 1 }),
    { options: { presence_penalty: 1 } },
  ],
  n: [{ n: 2 }, null, null, config({ candidateCount: 2 })],
  logprobs: [
    { logprobs: true },
    { top_logprobs: 1 },
    null,
    config({ responseLogprobs: true }),
    { logprobs: true },
  ],
  logit_bias: [{ logit_bias: { 1: 1 } }],
  "JSON mode": [
    { response_format: { type: "json_object" } },
    { text: { format: { type: "json_object" } } },
    null,
    config({ responseMimeType: "application/json" }),
    { format: "json" },
  ],
  "JSON Schema": [
    { response_format: { type: "json_schema", json_schema: { schema } } },
    { text: { format: { type: "json_schema", schema } } },
    { output_config: { format: { schema } } },
    config({ responseJsonSchema: schema }),
    { format: schema },
  ],
  "thinking budget": [
    null,
    null,
    { thinking: { type: "enabled", budget_tokens: 2000 } },
    config({ thinkingConfig: { thinkingBudget: 2000 } }),
  ],
  "forced calls": [
    { ...chatTool(), tool_choice: "required" },
    { ...responsesTool(), tool_choice: "required" },
    { ...anthropicTool(), tool_choice: { type: "any" } },
    { ...geminiTool, toolConfig: { functionCallingConfig: { mode: "ANY" } } },
  ],
  "one call a turn": [
    { ...chatTool(), parallel_tool_calls: false },
    { ...responsesTool(), parallel_tool_calls: false },
    { ...anthropicTool(), tool_choice: { type: "auto", disable_parallel_tool_use: true } },
  ],
  "strict tools": [
    chatTool({ strict: true }),
    responsesTool({ strict: true }),
    anthropicTool({ strict: true }),
  ],
  "tool grammars": [
    null,
    { tools: [{ type: "custom", name: "f", format: { type: "grammar", syntax: "lark", definition: "x" } }] },
  ],
  "hosted tools": [
    null,
    { tools: [{ type: "web_search" }] },
    { tools: [{ type: "web_search_20250305", name: "s" }] },
    { tools: [{ googleSearch: {} }] },
  ],
  "error results": [
    null,
    null,
    {
      messages: [
        user("Hi"),
        { role: "assistant", content: [{ type: "tool_use", id: "a", name: "f", input: {} }] },
        user([{ type: "tool_result", tool_use_id: "a", is_error: true }]),
      ],
    },
    {
      contents: [
        { role: "user", parts: [{ text: "Hi" }] },
        { role: "model", parts: [{ functionCall: { name: "f" } }] },
        { role: "user", parts: [{ functionResponse: { name: "f", response: { error: "x" } } }] },
      ],
    },
  ],
  "speaker names": [{ messages: [{ ...user("Hi"), name: "a" }] }],
  "late system messages": [
    { messages: [user("Hi"), { role: "system", content: "x" }] },
    { input: [user("Hi"), { role: "system", content: "x" }] },
    { messages: [user("Hi"), { role: "system", content: "x" }] },
    null,
    { messages: [user("Hi"), { role: "system", content: "x" }] },
  ],
  "image URLs": [
    userPart({ type: "image_url", image_url: { url: "https://example.com/a.png" } }),
    input({ type: "input_image", image_url: "https://example.com/a.png" }),
    userPart({ type: "image", source: { type: "url", url: "https://example.com/a.png" } }),
    geminiPart({ fileData: { fileUri: "https://example.com/a.png" } }),
  ],
  PDFs: [
    userPart({ type: "file", file: { file_data: PDF } }),
    input({ type: "input_file", file_data: PDF }),
    userPart({
      type: "document",
      source: { type: "base64", media_type: "application/pdf", data: "JVBERi0=" },
    }),
    geminiPart({ inlineData: { mimeType: "application/pdf", data: "JVBERi0=" } }),
  ],
  audio: [
    userPart({ type: "input_audio", input_audio: { data: "AAAA", format: "wav" } }),
    null,
    null,
    geminiPart({ inlineData: { mimeType: "audio/wav", data: "AAAA" } }),
  ],
  video: [null, null, null, geminiPart({ inlineData: { mimeType: "video/mp4", data: "AAAA" } })],
}

const LABELS = ["Chat", "Responses", "Anthropic", "Gemini", "Ollama"]
const BASES = [
  { messages: [user("Hi")] },
  { input: "Hi" },
  { messages: [user("Hi")] },
  { contents: "Hi" },
  { messages: [user("Hi")] },
]

function cell(from, to) {
  const lost = Object.entries(FEATURES).flatMap(([feature, requests]) => {
    const actions = requests[from]
      ? translate(PROTOCOLS[from], PROTOCOLS[to], { ...BASES[from], ...requests[from] }).losses.map(
          ({ action }) => action,
        )
      : []
    return actions.includes("dropped") ? [feature] : actions.includes("changed") ? [`_${feature}_`] : []
  })
  return lost.join(", ") || "nothing"
}

test("the table in docs/protocols.md says what each pair of protocols loses", () => {
  const rows = [
    ["client → provider", ...LABELS],
    Array(6).fill("---"),
    ...LABELS.map((label, from) => [label, ...LABELS.map((_, to) => cell(from, to))]),
  ]
  const documented = /^\| client → provider.*?\n\n/ms.exec(
    readFileSync(join(ROOT, "docs/protocols.md"), "utf8"),
  )?.[0]
  expect(documented?.trim()).toBe(rows.map((row) => `| ${row.join(" | ")} |`).join("\n"))
})
