// Requests that use as many of each protocol's optional fields as they can.

const schema = { type: "object", properties: { city: { type: "string" } } }
const PNG = "iVBORw0KGgo="
const mark = { cache_control: { type: "ephemeral", ttl: "1h" } }
const domains = { allowed_domains: ["a.example"], blocked_domains: ["b.example"] }
const location = { user_location: { type: "approximate", city: "Oslo" } }
const sampling = { temperature: 0.5, top_p: 0.5, top_k: 5, seed: 1, stop: ["x"] }
const declared = { name: "f", description: "d", parameters: schema }

const chat = {
  ...sampling,
  model: "m",
  n: 1,
  max_completion_tokens: 9,
  logprobs: true,
  top_logprobs: 2,
  stream: true,
  stream_options: { include_usage: true },
  reasoning: { effort: "low", enabled: true },
  thinking: { type: "enabled", budget_tokens: 1024 },
  nvext: { top_k: 5, max_thinking_tokens: 9 },
  chat_template_kwargs: { enable_thinking: true },
  prediction: { type: "content", content: "p" },
  response_format: {
    type: "json_schema",
    json_schema: { name: "n", description: "d", strict: true, schema },
  },
  parallel_tool_calls: false,
  tool_choice: { type: "function", function: { name: "f" } },
  tools: [
    { type: "function", function: { ...declared, strict: true }, ...mark },
    { type: "custom", custom: { name: "c", description: "d", format: { type: "text" } } },
  ],
  messages: [
    {
      role: "user",
      name: "me",
      content: [
        { type: "text", text: "Hi", ...mark },
        { type: "image_url", image_url: { url: `data:image/png;base64,${PNG}`, detail: "low" } },
      ],
    },
    {
      role: "assistant",
      content: "A",
      refusal: "No",
      reasoning_content: "Hm",
      tool_calls: [{ id: "a", type: "function", function: { name: "f", arguments: "{}" } }],
    },
    { role: "tool", tool_call_id: "a", name: "f", content: "R" },
  ],
}

const responses = {
  model: "m",
  instructions: "Rules",
  max_output_tokens: 99,
  store: false,
  include: ["reasoning.encrypted_content"],
  reasoning: { effort: "low", summary: "auto" },
  text: {
    verbosity: "low",
    format: { type: "json_schema", name: "n", description: "d", strict: true, schema },
  },
  context_management: [{ type: "compaction", compact_threshold: 90_000 }],
  tool_choice: { type: "allowed_tools", mode: "auto", tools: [{ type: "function", name: "f" }] },
  tools: [
    { type: "function", ...declared, strict: true, defer_loading: false },
    { type: "custom", name: "c", description: "d", format: { type: "text" } },
    { type: "namespace", name: "n", description: "d", tools: [{ type: "function", ...declared }] },
    { type: "shell", environment: { type: "local" } },
    { type: "web_search", filters: domains, external_web_access: true, ...location },
    { type: "tool_search", execution: "client", description: "d", parameters: schema },
  ],
  input: [
    {
      type: "message",
      id: "m",
      role: "user",
      content: [{ type: "input_image", image_url: `data:image/png;base64,${PNG}`, detail: "low" }],
    },
    {
      type: "reasoning",
      id: "r",
      summary: [{ type: "summary_text", text: "Hm" }],
      content: [],
      encrypted_content: "E",
    },
    {
      type: "web_search_call",
      id: "w",
      status: "completed",
      action: { type: "search", query: "q", sources: [] },
    },
    {
      role: "assistant",
      phase: "commentary",
      content: [{ type: "output_text", text: "A", annotations: [] }],
    },
    {
      type: "function_call",
      id: "i",
      call_id: "a",
      name: "f",
      namespace: "n",
      arguments: "{}",
      status: "completed",
    },
    { type: "function_call_output", id: "o", call_id: "a", output: "R", status: "completed" },
  ],
}

const anthropic = {
  model: "m",
  max_tokens: 2000,
  stop_sequences: ["x"],
  metadata: { user_id: "me" },
  system: [{ type: "text", text: "Rules", ...mark }],
  thinking: { type: "enabled", budget_tokens: 1024, display: "summarized" },
  output_config: { effort: "low", format: { type: "json_schema", schema } },
  context_management: {
    edits: [
      {
        type: "compact_20260112",
        instructions: "Sum up",
        pause_after_compaction: true,
        trigger: { type: "input_tokens", value: 90_000 },
      },
      {
        type: "clear_tool_uses_20250919",
        keep: { type: "tool_uses", value: 1 },
        exclude_tools: ["f"],
        clear_tool_inputs: true,
        clear_at_least: { type: "input_tokens", value: 9 },
      },
    ],
  },
  tool_choice: { type: "auto", disable_parallel_tool_use: true },
  tools: [
    {
      type: "custom",
      name: "f",
      description: "d",
      input_schema: schema,
      strict: true,
      defer_loading: false,
      ...mark,
    },
    { type: "text_editor_20250728", name: "str_replace_based_edit_tool", max_characters: 99 },
    {
      type: "computer_20250124",
      name: "computer",
      display_width_px: 9,
      display_height_px: 9,
      display_number: 1,
    },
    { type: "web_search_20250305", name: "web_search", max_uses: 2, ...domains, ...location },
  ],
  messages: [
    {
      role: "user",
      content: [
        {
          type: "document",
          title: "T",
          context: "C",
          citations: { enabled: true },
          source: { type: "text", media_type: "text/plain", data: "D" },
        },
      ],
    },
    {
      role: "assistant",
      content: [
        { type: "thinking", thinking: "Hm", signature: "S" },
        { type: "text", text: "A", citations: [] },
        { type: "tool_use", id: "a", name: "f", input: {}, caller: { type: "direct" } },
      ],
    },
    {
      role: "user",
      content: [{ type: "tool_result", tool_use_id: "a", is_error: true, content: "R", ...mark }],
    },
  ],
}

const gemini = {
  systemInstruction: { role: "user", parts: [{ text: "Rules" }] },
  generationConfig: {
    maxOutputTokens: 9,
    stopSequences: ["x"],
    responseLogprobs: true,
    logprobs: 2,
    responseMimeType: "application/json",
    responseSchema: {
      type: "OBJECT",
      nullable: true,
      required: ["a"],
      properties: { a: { type: "STRING" } },
    },
    thinkingConfig: { thinkingBudget: 9, includeThoughts: true },
  },
  toolConfig: { functionCallingConfig: { mode: "ANY", allowedFunctionNames: ["f"] } },
  tools: [{ functionDeclarations: [declared], googleSearch: { excludeDomains: ["b.example"] } }],
  contents: [
    { role: "user", parts: [{ text: "Hi" }, { inlineData: { mimeType: "image/png", data: PNG } }] },
    {
      role: "model",
      parts: [
        { text: "Hm", thought: true },
        { functionCall: { id: "a", name: "f", args: {} }, thoughtSignature: "S" },
      ],
    },
    { role: "user", parts: [{ functionResponse: { id: "a", name: "f", response: {}, parts: [] } }] },
  ],
}

const ollama = {
  model: "m",
  stream: false,
  think: "low",
  format: schema,
  keep_alive: "5m",
  options: { ...sampling, num_ctx: 4096, num_predict: 9 },
  tools: [{ type: "function", function: declared }],
  messages: [
    { role: "user", content: "Hi", images: [PNG] },
    {
      role: "assistant",
      content: "A",
      thinking: "Hm",
      tool_calls: [{ id: "a", function: { index: 0, name: "f", arguments: {} } }],
    },
    { role: "tool", tool_name: "f", tool_call_id: "a", content: "R" },
  ],
}

const interaction = {
  model: "m",
  store: false,
  system_instruction: "Rules",
  generation_config: {
    max_output_tokens: 9,
    thinking_level: "low",
    tool_choice: { allowed_tools: { mode: "any", tools: ["f"] } },
  },
  response_format: { type: "text", mime_type: "application/json", schema },
  tools: [{ type: "function", ...declared }],
  input: [
    {
      type: "user_input",
      content: [{ type: "image", data: PNG, mime_type: "image/png", resolution: "low" }],
    },
    { type: "thought", signature: "S", summary: [{ type: "text", text: "Hm" }] },
    { type: "function_call", id: "a", name: "f", arguments: {} },
    { type: "function_result", call_id: "a", name: "f", result: "R", is_error: true },
  ],
}

const cachePoint = { cachePoint: { type: "default", ttl: "1h" } }
const bedrock = {
  system: [{ text: "Rules" }, cachePoint],
  inferenceConfig: { maxTokens: 2000, stopSequences: ["x"] },
  additionalModelRequestFields: {
    top_k: 5,
    thinking: { type: "enabled", budget_tokens: 1024 },
    anthropic_beta: ["b"],
  },
  outputConfig: {
    effort: "low",
    textFormat: { type: "json_schema", structure: { jsonSchema: { schema: "{}", name: "n" } } },
  },
  toolConfig: {
    toolChoice: { auto: {} },
    tools: [
      { toolSpec: { name: "f", description: "d", strict: true, inputSchema: { json: schema } } },
      cachePoint,
    ],
  },
  messages: [
    { role: "user", content: [{ text: "Hi" }, { image: { format: "png", source: { bytes: PNG } } }] },
    {
      role: "assistant",
      content: [
        { reasoningContent: { reasoningText: { text: "Hm", signature: "S" } } },
        { toolUse: { toolUseId: "a", name: "f", input: {} } },
      ],
    },
    {
      role: "user",
      content: [{ toolResult: { toolUseId: "a", status: "error", content: [{ text: "R" }, { json: {} }] } }],
    },
  ],
}

const embedded = {
  content: { role: "user", parts: [{ text: "A" }] },
  taskType: "CLUSTERING",
  title: "T",
  outputDimensionality: 1,
}

export const FULL_REQUESTS = {
  "/v1/chat/completions": chat,
  "/v1/responses": responses,
  "/v1/messages": anthropic,
  "/v1beta/models/m:generateContent": gemini,
  "/v1beta/interactions": interaction,
  "/api/chat": ollama,
  "/model/m/converse": bedrock,
  "/v1/completions": {
    ...sampling,
    model: "m",
    prompt: "A",
    suffix: "B",
    echo: true,
    logprobs: 1,
    best_of: 1,
  },
  "/api/generate": {
    model: "m",
    prompt: "A",
    system: "Rules",
    suffix: "B",
    raw: false,
    stream: false,
    options: sampling,
  },
  "/infill": {
    model: "m",
    input_prefix: "A",
    input_suffix: "B",
    n_indent: 1,
    n_predict: 9,
    input_extra: [{ filename: "f", text: "T" }],
  },
  "/v1/embeddings": { model: "m", input: ["A"], dimensions: 1, encoding_format: "float", user: "me" },
  "/api/embed": { model: "m", input: "A", truncate: true, dimensions: 1, options: { num_ctx: 9 } },
  "/v1beta/models/m:embedContent": embedded,
  "/v1beta/models/m:batchEmbedContents": { requests: [embedded] },
  "/v1/rerank": { model: "m", query: "Q", documents: [{ text: "A" }], top_n: 1, return_documents: true },
}
