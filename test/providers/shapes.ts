// Ordinary requests of every protocol, each as its path and its body. Every `w_…` must reach the model.

const user = (content) => ({ role: "user", content })
const parameters = { type: "object", properties: { w_city: { type: "string" } }, required: ["w_city"] }
const tool = (name, schema = parameters, more = {}) => ({
  type: "function",
  function: { name, parameters: schema, ...more },
})
const call = (id) => ({
  id,
  type: "function",
  function: { name: "w_tool", arguments: `{"w_city":"w_${id}"}` },
})
const bounded = { type: "object", properties: { w_stars: { type: "integer", minimum: 1, maximum: 5 } } }
const PNG =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="

const chat = (body) => ["/v1/chat/completions", { messages: [user("w_question")], ...body }]
const responses = (body) => ["/v1/responses", { input: "w_question", ...body }]
const messages = (body) => ["/v1/messages", { messages: [user("w_question")], max_tokens: 32_000, ...body }]
const gemini = (body) => [
  "/v1beta/models/MODEL:generateContent",
  { contents: [{ role: "user", parts: [{ text: "w_question" }] }], ...body },
]

export const SHAPES = {
  "sampling settings": chat({ temperature: 0.2, top_p: 0.9, max_tokens: 500 }),
  "a high temperature, stops, a seed and penalties": chat({
    temperature: 1.4,
    stop: ["a", "b", "c", "d", "e", "f"],
    seed: 1,
    presence_penalty: 0.5,
  }),
  "fields of OpenAI's own": chat({
    store: false,
    max_completion_tokens: 200_000,
    user: "me",
    messages: [{ role: "developer", content: "w_rules" }, user("w_question")],
  }),
  "the least effort": chat({ reasoning_effort: "minimal" }),
  "no thinking": chat({ reasoning_effort: "none", temperature: 0 }),
  "the most effort": responses({
    reasoning: { effort: "xhigh", summary: "auto" },
    include: ["reasoning.encrypted_content"],
  }),
  "a thinking budget": messages({ thinking: { type: "enabled", budget_tokens: 31_999 } }),
  "adaptive thinking": messages({
    thinking: { type: "adaptive" },
    output_config: { effort: "max" },
    temperature: 1,
  }),
  "a thinking level": gemini({
    generationConfig: { temperature: 0, topK: 40, thinkingConfig: { thinkingLevel: "MINIMAL" } },
  }),
  "a forced call while thinking": chat({
    tools: [tool("w_tool")],
    tool_choice: { type: "function", function: { name: "w_tool" } },
    reasoning_effort: "medium",
  }),
  "tools with loose schemas": chat({
    tools: [
      tool("w_union", { anyOf: [parameters, bounded] }),
      tool("w_bare", { type: "object" }),
      tool("w_strict", bounded, { strict: true }),
    ],
  }),
  "a schema for the answer": chat({
    response_format: { type: "json_schema", json_schema: { name: "review", schema: bounded, strict: true } },
  }),
  "JSON mode": chat({
    messages: [{ role: "system", content: "w_rules: use JSON" }, user("w_question")],
    response_format: { type: "json_object" },
  }),
  "two answers, with log probabilities": chat({ n: 2, logprobs: true }),
  "an image in an earlier turn": chat({
    messages: [
      user([
        { type: "text", text: "w_question" },
        { type: "image_url", image_url: { url: PNG } },
      ]),
      { role: "assistant", content: "w_answer" },
      user("w_more"),
    ],
  }),
  "an interrupted tool loop": chat({
    tools: [tool("w_tool")],
    messages: [
      user("w_question"),
      { role: "assistant", content: " ", reasoning_content: "Hm.", tool_calls: [call("one"), call("two")] },
      user("w_interruption"),
      { role: "tool", tool_call_id: "one", content: "w_result" },
    ],
  }),
  "Codex's turn": responses({
    instructions: "w_rules",
    tools: [
      { type: "custom", name: "w_patch" },
      { type: "namespace", name: "notes", tools: [{ type: "function", name: "w_find", parameters }] },
    ],
    input: [
      { role: "developer", content: "w_sandbox" },
      user("w_question"),
      { type: "custom_tool_call", call_id: "call_1", name: "w_patch", input: "w_diff" },
      { type: "custom_tool_call_output", call_id: "call_1", output: "w_result" },
      { role: "developer", content: "w_reminder" },
    ],
    store: false,
    prompt_cache_key: "thread",
  }),
  "a late system message, and a prefill": messages({
    messages: [
      user("w_question"),
      { role: "system", content: "w_reminder" },
      { role: "assistant", content: "w_opening" },
    ],
  }),
  "a system prompt alone": chat({ messages: [{ role: "system", content: "w_rules" }] }),
}
