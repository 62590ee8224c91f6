import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { isLostContext, Losses } from "../../adapters/internal/losses.js"
import { providerAdapters } from "../../adapters/registry.js"
import { ROOT } from "../support/processes.js"

// Each feature is requested in every protocol that has it. The table in the docs must list the reported losses.

const PROTOCOLS = {
  Chat: "openai-chat",
  Responses: "openai-responses",
  Anthropic: "anthropic",
  Gemini: "gemini",
  Ollama: "ollama",
  Bedrock: "bedrock",
}
const LABELS = Object.keys(PROTOCOLS)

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
const bedrockPart = (block) => ({ messages: [user([block])] })
const bedrockTool = (more, toolChoice) => ({
  toolConfig: { tools: [{ toolSpec: { name: "f", inputSchema: { json: schema }, ...more } }], toolChoice },
})
const modelFields = (additionalModelRequestFields) => ({ additionalModelRequestFields })

const FEATURES = {
  stop: {
    Chat: { stop: "x" },
    Anthropic: { stop_sequences: ["x"] },
    Gemini: config({ stopSequences: ["x"] }),
    Ollama: { options: { stop: ["x"] } },
    Bedrock: { inferenceConfig: { stopSequences: ["x"] } },
  },
  seed: { Chat: { seed: 1 }, Gemini: config({ seed: 1 }), Ollama: { options: { seed: 1 } } },
  top_k: {
    Chat: { top_k: 5 },
    Anthropic: { top_k: 5 },
    Gemini: config({ topK: 5 }),
    Ollama: { options: { top_k: 5 } },
    Bedrock: modelFields({ top_k: 5 }),
  },
  "min_p and repeat penalty": { Chat: { min_p: 0.1 }, Ollama: { options: { min_p: 0.1 } } },
  penalties: {
    Chat: { presence_penalty: 1 },
    Responses: { presence_penalty: 1 },
    Gemini: config({ presencePenalty: 1 }),
    Ollama: { options: { presence_penalty: 1 } },
  },
  n: { Chat: { n: 2 }, Gemini: config({ candidateCount: 2 }) },
  logprobs: {
    Chat: { logprobs: true },
    Responses: { top_logprobs: 1 },
    Gemini: config({ responseLogprobs: true }),
    Ollama: { logprobs: true },
  },
  logit_bias: { Chat: { logit_bias: { 1: 1 } } },
  "JSON mode": {
    Chat: { response_format: { type: "json_object" } },
    Responses: { text: { format: { type: "json_object" } } },
    Gemini: config({ responseMimeType: "application/json" }),
    Ollama: { format: "json" },
  },
  "JSON Schema": {
    Chat: { response_format: { type: "json_schema", json_schema: { schema } } },
    Responses: { text: { format: { type: "json_schema", schema } } },
    Anthropic: { output_config: { format: { schema } } },
    Gemini: config({ responseJsonSchema: schema }),
    Ollama: { format: schema },
    Bedrock: {
      outputConfig: { textFormat: { structure: { jsonSchema: { schema: JSON.stringify(schema) } } } },
    },
  },
  "thinking budget": {
    Anthropic: { thinking: { type: "enabled", budget_tokens: 2000 } },
    Gemini: config({ thinkingConfig: { thinkingBudget: 2000 } }),
    Bedrock: modelFields({ thinking: { type: "enabled", budget_tokens: 2000 } }),
  },
  "forced calls": {
    Chat: { ...chatTool(), tool_choice: "required" },
    Responses: { ...responsesTool(), tool_choice: "required" },
    Anthropic: { ...anthropicTool(), tool_choice: { type: "any" } },
    Gemini: { ...geminiTool, toolConfig: { functionCallingConfig: { mode: "ANY" } } },
    Bedrock: bedrockTool({}, { any: {} }),
  },
  "one call a turn": {
    Chat: { ...chatTool(), parallel_tool_calls: false },
    Responses: { ...responsesTool(), parallel_tool_calls: false },
    Anthropic: { ...anthropicTool(), tool_choice: { type: "auto", disable_parallel_tool_use: true } },
  },
  "strict tools": {
    Chat: chatTool({ strict: true }),
    Responses: responsesTool({ strict: true }),
    Anthropic: anthropicTool({ strict: true }),
    Bedrock: bedrockTool({ strict: true }),
  },
  "tool grammars": {
    Responses: {
      tools: [{ type: "custom", name: "f", format: { type: "grammar", syntax: "lark", definition: "x" } }],
    },
  },
  "hosted tools": {
    Responses: { tools: [{ type: "web_search" }] },
    Anthropic: { tools: [{ type: "web_search_20250305", name: "s" }] },
    Gemini: { tools: [{ googleSearch: {} }] },
    Bedrock: { toolConfig: { tools: [{ systemTool: { name: "nova_grounding" } }] } },
  },
  "error results": {
    Anthropic: {
      messages: [
        user("Hi"),
        { role: "assistant", content: [{ type: "tool_use", id: "a", name: "f", input: {} }] },
        user([{ type: "tool_result", tool_use_id: "a", is_error: true }]),
      ],
    },
    Gemini: {
      contents: [
        { role: "user", parts: [{ text: "Hi" }] },
        { role: "model", parts: [{ functionCall: { name: "f" } }] },
        { role: "user", parts: [{ functionResponse: { name: "f", response: { error: "x" } } }] },
      ],
    },
    Bedrock: {
      messages: [
        user([{ text: "Hi" }]),
        { role: "assistant", content: [{ toolUse: { toolUseId: "a", name: "f" } }] },
        user([{ toolResult: { toolUseId: "a", content: [], status: "error" } }]),
      ],
    },
  },
  "speaker names": { Chat: { messages: [{ ...user("Hi"), name: "a" }] } },
  "late system messages": {
    Chat: { messages: [user("Hi"), { role: "system", content: "x" }] },
    Responses: { input: [user("Hi"), { role: "system", content: "x" }] },
    Anthropic: { messages: [user("Hi"), { role: "system", content: "x" }] },
    Ollama: { messages: [user("Hi"), { role: "system", content: "x" }] },
    Bedrock: { messages: [user([{ text: "Hi" }]), { role: "system", content: [{ text: "x" }] }] },
  },
  "image URLs": {
    Chat: userPart({ type: "image_url", image_url: { url: "https://example.com/a.png" } }),
    Responses: input({ type: "input_image", image_url: "https://example.com/a.png" }),
    Anthropic: userPart({ type: "image", source: { type: "url", url: "https://example.com/a.png" } }),
    Gemini: geminiPart({ fileData: { fileUri: "https://example.com/a.png" } }),
  },
  PDFs: {
    Chat: userPart({ type: "file", file: { file_data: PDF } }),
    Responses: input({ type: "input_file", file_data: PDF }),
    Anthropic: userPart({
      type: "document",
      source: { type: "base64", media_type: "application/pdf", data: "JVBERi0=" },
    }),
    Gemini: geminiPart({ inlineData: { mimeType: "application/pdf", data: "JVBERi0=" } }),
    Bedrock: bedrockPart({ document: { format: "pdf", name: "a", source: { bytes: "JVBERi0=" } } }),
  },
  audio: {
    Chat: userPart({ type: "input_audio", input_audio: { data: "AAAA", format: "wav" } }),
    Gemini: geminiPart({ inlineData: { mimeType: "audio/wav", data: "AAAA" } }),
    Bedrock: bedrockPart({ audio: { format: "wav", source: { bytes: "AAAA" } } }),
  },
  video: {
    Gemini: geminiPart({ inlineData: { mimeType: "video/mp4", data: "AAAA" } }),
    Bedrock: bedrockPart({ video: { format: "mp4", source: { bytes: "AAAA" } } }),
  },
}

const BASES = {
  Chat: { messages: [user("Hi")] },
  Responses: { input: "Hi" },
  Anthropic: { messages: [user("Hi")] },
  Gemini: { contents: "Hi" },
  Ollama: { messages: [user("Hi")] },
  Bedrock: bedrockPart({ text: "Hi" }),
}

/** What Bedrock takes depends on the model's family. The other adapters ignore this id. */
const TARGET = { model: "anthropic.claude-sonnet-4-5" }

function worstLoss(from, to, fields) {
  const losses = new Losses()
  const body = structuredClone({ ...BASES[from], ...fields })
  const request = providerAdapters[PROTOCOLS[from]].parseRequest({ body }, losses)
  try {
    providerAdapters[PROTOCOLS[to]].formatRequest(request, TARGET, losses)
  } catch (error) {
    if (isLostContext(error)) return "400"
    throw error
  }
  const actions = losses.list().map(({ action }) => action)
  return ["dropped", "changed"].find((action) => actions.includes(action)) ?? ""
}

/** A cell holds one word only if the clients of all other protocols lose the same. */
function cell(requests, to) {
  const others = Object.keys(requests).filter((from) => from !== to)
  const actions = new Set(others.map((from) => worstLoss(from, to, requests[from])))
  return [...actions].join(" or ")
}

test("the table in docs/translation.md says what a provider of each protocol loses", () => {
  const features = Object.entries(FEATURES)
    .map(([feature, requests]) => [feature, ...LABELS.map((to) => cell(requests, to))])
    .filter(([, ...cells]) => cells.some(Boolean))
  const rows = [["Feature", ...LABELS], Array(LABELS.length + 1).fill("---"), ...features]
  const expected = rows.map((row) => `| ${row.join(" | ")} |`.replace(/ +/g, " "))
  const page = readFileSync(join(ROOT, "docs/translation.md"), "utf8")
  expect(/^\| Feature .*?(?=\n\n)/ms.exec(page)?.[0]).toBe(expected.join("\n"))
})
