// The ways in which clients write each setting. A dotted name is a field inside an object.

const messages = [{ role: "user", content: "Hi" }]
const tool = { name: "f", parameters: { type: "object" } }
const tools = [{ type: "function", function: tool }]

/** Each protocol's shortest request. */
export const REQUESTS = {
  "openai-chat": { body: { messages, tools } },
  "openai-responses": { body: { input: "Hi", tools: [{ type: "function", ...tool }] } },
  "openai-completions": { body: { prompt: "Hi" } },
  llamacpp: { body: { prompt: "Hi" } },
  anthropic: { body: { messages, tools: [{ name: "f", input_schema: tool.parameters }] } },
  gemini: { body: { contents: [{ parts: [{ text: "Hi" }] }] } },
  "gemini-interactions": { body: { input: "Hi" } },
  ollama: { body: { messages } },
  bedrock: { body: { messages: [{ role: "user", content: [{ text: "Hi" }] }] } },
}

const BEDROCK = "additionalModelRequestFields"
const GEMINI = "generationConfig"
const schema = { type: "object", properties: { client: { type: "string", description: "The client's" } } }

/** Fields that each hold the same value. */
const named = (value, names: string) => names.split(/\s+/).map((name) => ({ [name]: value }))

function simple(field: string, ours, theirs, aliases = "") {
  const names = `${field} options.${field} generation_config.${field} ${BEDROCK}.${field} ${aliases}`.trim()
  // A field that agrees with the override must not let one through that does not.
  return { overrides: [{ [field]: ours }], spellings: named(theirs, names), agreeing: named(ours, names) }
}

/**
 * For each setting: what an operator may set, and what a client may send in its place. Every client sends every
 * spelling, since a provider may read one that its protocol lacks. `off` holds overrides that switch the
 * setting off, and `lowering` holds quirks that change the value.
 */
export const SETTINGS = {
  maxTokens: {
    ...simple(
      "max_tokens",
      3000,
      70001,
      `max_completion_tokens max_output_tokens n_predict num_predict max_new_tokens options.num_predict
      ${GEMINI}.maxOutputTokens ${GEMINI}.max_output_tokens inferenceConfig.maxTokens ${BEDROCK}.max_gen_len`,
    ),
    off: [{ max_tokens: 0 }, { max_completion_tokens: -1 }, { n_predict: -1 }],
    lowering: [{ max_output: 3000 }],
  },
  temperature: {
    ...simple("temperature", 0.25, 0.77, `temp ${GEMINI}.temperature inferenceConfig.temperature`),
    lowering: [{ max_temperature: 0.5 }, { rejects: ["temperature"] }],
  },
  greedy: { overrides: [{ temperature: 0.25 }], spellings: [{ "nvext.greed_sampling": true }] },
  topP: simple("top_p", 0.96, 0.97, `${GEMINI}.topP inferenceConfig.topP`),
  topK: {
    ...simple(
      "top_k",
      3,
      77,
      `nvext.top_k ${GEMINI}.topK inferenceConfig.topK ${BEDROCK}.inferenceConfig.topK`,
    ),
    lowering: [{ rejects: ["top_k"] }],
  },
  minP: simple("min_p", 0.25, 0.77),
  minTokens: simple("min_tokens", 3, 77, "min_new_tokens"),
  seed: simple("seed", 3, 77, `random_seed ${GEMINI}.seed`),
  presencePenalty: simple("presence_penalty", 0.25, 0.77, `${GEMINI}.presencePenalty`),
  frequencyPenalty: simple("frequency_penalty", 0.25, 0.77, `${GEMINI}.frequencyPenalty`),
  repeatPenalty: {
    ...simple("repeat_penalty", 1.25, 1.77, "repetition_penalty nvext.repetition_penalty rep_pen"),
    lowering: [{ rejects: ["repeat_penalty"] }],
  },
  repeatWindow: simple("repeat_last_n", 3, 77),
  dryMultiplier: simple("dry_multiplier", 0.25, 0.77),
  dryBase: simple("dry_base", 1.25, 1.77),
  dryAllowedLength: simple("dry_allowed_length", 3, 77),
  dryWindow: simple("dry_penalty_last_n", 3, 77),
  drySequenceBreakers: simple("dry_sequence_breakers", ["ours"], '["theirs"]'),
  xtcProbability: simple("xtc_probability", 0.25, 0.77),
  xtcThreshold: simple("xtc_threshold", 0.25, 0.77),
  maxDecodeMs: simple("t_max_predict_ms", 3, 77),
  stop: {
    ...simple(
      "stop",
      ["ours"],
      ["theirs"],
      `stop_sequences ${GEMINI}.stopSequences inferenceConfig.stopSequences`,
    ),
    off: [{ stop: [] }],
  },
  ignoreEos: simple("ignore_eos", false, true, "nvext.ignore_eos"),
  logitBias: { ...simple("logit_bias", { 1: 3 }, { 2: 77 }), off: [{ logit_bias: {} }] },
  grammar: {
    ...simple("grammar", 'root ::= "ours"', 'root ::= "theirs"', "guided_grammar"),
    off: [{ grammar: "" }],
  },
  returnProgress: simple("return_progress", false, true),
  user: simple("user", "ours", "theirs"),
  cacheKey: simple("prompt_cache_key", "ours", "theirs"),
  cachePrompt: simple("cache_prompt", false, true),
  cacheReuse: simple("n_cache_reuse", 3, 77),
  cacheSalt: simple("cache_salt", "ours", "theirs", "nvext.cache_salt"),
  slot: simple("id_slot", 3, 77),
  rawPrompt: {
    overrides: [{ nvext: { use_raw_prompt: false } }],
    spellings: [{ "nvext.use_raw_prompt": true }],
  },
  annotations: {
    overrides: [{ nvext: { annotations: ["token_ids"] } }],
    spellings: [{ "nvext.annotations": ["formatted_prompt"] }],
    off: [{ nvext: { annotations: [] } }],
  },
  templateArguments: {
    overrides: [{ chat_template_kwargs: { style: "ours" } }],
    spellings: [{ "chat_template_kwargs.style": "theirs" }],
  },
  parallelToolCalls: {
    overrides: [{ parallel_tool_calls: false }],
    spellings: [{ parallel_tool_calls: true }],
  },
  logprobs: {
    overrides: [{ logprobs: true, top_logprobs: 3 }],
    spellings: [
      { logprobs: true, top_logprobs: 17 },
      { n_probs: 17 },
      { [`${GEMINI}.responseLogprobs`]: true, [`${GEMINI}.logprobs`]: 17 },
    ],
    off: [{ logprobs: false }],
    lowering: [{ max_logprobs: 3 }],
  },
  reasoning: {
    overrides: [{ reasoning_effort: "high" }, { reasoning_effort: "none" }],
    spellings: [
      ...named("low", `reasoning_effort reasoning.effort think output_config.effort outputConfig.effort`),
      ...named("low", `${GEMINI}.thinkingConfig.thinkingLevel ${BEDROCK}.reasoning_effort`),
      ...named("low", "chat_template_kwargs.reasoning_effort"),
      ...named(1777, `reasoning.max_tokens nvext.max_thinking_tokens thinking_budget reasoning_budget`),
      ...named(1777, `${GEMINI}.thinkingConfig.thinkingBudget chat_template_kwargs.thinking_budget`),
      ...named(
        { type: "enabled", budget_tokens: 1777 },
        `thinking ${BEDROCK}.thinking ${BEDROCK}.reasoning_config`,
      ),
      ...named(false, "enable_thinking reasoning.enabled chat_template_kwargs.enable_thinking"),
      ...named(true, "enable_thinking chat_template_kwargs.enable_thinking chat_template_kwargs.thinking"),
      { [`${BEDROCK}.reasoningConfig`]: { type: "enabled", maxReasoningEffort: "low" } },
    ],
    lowering: [{ thinks: "never" }, { efforts: ["high"] }, { max_budget: 1100 }],
  },
  format: {
    overrides: [
      { response_format: { type: "json_object" } },
      { response_format: { type: "json_schema", json_schema: { schema: { type: "object" } } } },
    ],
    spellings: [
      { response_format: { type: "json_schema", json_schema: { schema } } },
      ...named(schema, "json_schema guided_json format"),
      ...named({ type: "json_schema", schema }, "text.format output_format output_config.format"),
      { [`${BEDROCK}.output_config.format`]: { type: "json_schema", schema } },
      ...named(schema, `${GEMINI}.responseSchema ${GEMINI}.responseJsonSchema`),
      { [`${GEMINI}.responseMimeType`]: "text/x.enum", [`${GEMINI}.responseSchema`]: { enum: ["theirs"] } },
      { "outputConfig.textFormat.structure.jsonSchema.schema": JSON.stringify(schema) },
      { [`${GEMINI}.responseMimeType`]: "application/xml", [`${GEMINI}.responseSchema`]: schema },
    ],
    off: [{ response_format: { type: "text" } }],
  },
}
