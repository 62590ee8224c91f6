// What Bedrock's Converse API refuses, from its reference and from the errors that its users have reported.

const REQUEST_FIELDS =
  /^(messages|system|inferenceConfig|toolConfig|guardrailConfig|additionalModel(RequestFields|ResponseFieldPaths)|promptVariables|requestMetadata|performanceConfig|serviceTier|outputConfig)$/
const MODEL_FIELDS = {
  claude: /^(thinking|top_k|output_config|anthropic_beta)$/,
  nova: /^reasoningConfig$/,
  "gpt-oss": /^reasoning_effort$/,
  "gpt-5": /^reasoning$/,
}
const NAME = /^[\w-]{1,64}$/

const idsOf = (message, kind) =>
  (message?.content ?? [])
    .flatMap((block) => block[kind]?.toolUseId ?? [])
    .toSorted()
    .join()

function* messageFaults({ messages }, family) {
  if (messages[0]?.role !== "user") yield "A conversation must start with a user message."
  for (const [at, message] of messages.entries()) {
    const { role, content } = message
    const has = (kind) => content.some((block) => kind in block)
    if (role === messages[at - 1]?.role || role === "system")
      yield "A conversation must alternate between user and assistant roles."
    if (content.length === 0) yield `The content field in the Message object at messages.${at} is empty.`
    if (idsOf(message, "toolResult") !== idsOf(messages[at - 1], "toolUse"))
      yield `Expected toolResult blocks at messages.${at}.content`
    if (has("document") && !has("text")) yield "A text block must be included when using documents."
    if (has("toolResult") && has("text") && !["claude", "nova"].includes(family))
      yield "Conversation blocks and tool result blocks cannot be provided in the same turn."
  }
}

function* blockFaults(blocks, family) {
  const names = blocks.flatMap(({ document }) => document?.name ?? [])
  if (new Set(names).size < names.length) yield "Messages can't contain duplicate document names."
  for (const [at, block] of blocks.entries()) {
    const { text, image, document, toolUse, toolResult, reasoningContent, cachePoint } = block
    if (Object.keys(block).length !== 1) yield "A ContentBlock must set exactly one member."
    if (text?.trim() === "") yield "The text field in the ContentBlock object is blank."
    if (image && !(/^(png|jpeg|gif|webp)$/.test(image.format) && image.source.bytes))
      yield "The image is not valid."
    if (document && !/^[a-z\d()[\]-]+( [a-z\d()[\]-]+)*$/i.test(document.name))
      yield "The document file name is not valid."
    if (toolUse && !(NAME.test(toolUse.name) && NAME.test(toolUse.toolUseId)))
      yield "toolUse failed to satisfy a constraint."
    if (toolUse && toolUse.input?.constructor !== Object)
      yield "The format of the value at toolUse.input is invalid."
    if (toolResult?.status && !["claude", "nova"].includes(family))
      yield "This model doesn't support the status field."
    if (toolResult?.status === "error" && toolResult.content.length === 0)
      yield "toolResult cannot be empty when status is error."
    if (toolResult?.content.some((inner) => inner.document?.citations))
      yield "Citations are not supported in tool result documents."
    if (toolResult?.content.some((inner) => inner.cachePoint))
      yield "A ToolResultContentBlock cannot be a cachePoint."
    if (
      family === "claude" &&
      reasoningContent?.reasoningText &&
      reasoningContent.reasoningText.signature !== "SEAL+/=="
    )
      yield "Invalid `signature` in `thinking` block"
    if (cachePoint && blocks[at - 1]?.reasoningContent)
      yield "Cache point cannot be inserted after reasoning block."
  }
}

function* toolFaults({ toolConfig }, blocks, family) {
  if (!toolConfig && blocks.some((block) => block.toolUse || block.toolResult))
    yield "The toolConfig field must be defined when using toolUse and toolResult content blocks."
  if (toolConfig?.tools.length === 0) yield "toolConfig.tools must have a length of at least 1."
  if (toolConfig?.toolChoice && family === "llama")
    yield "This model doesn't support the toolConfig.toolChoice field."
  for (const { toolSpec, cachePoint } of toolConfig?.tools ?? []) {
    if (cachePoint && family !== "claude")
      yield "Malformed input request: extraneous key [cachePoint] is not permitted."
    if (
      toolSpec &&
      (!NAME.test(toolSpec.name) ||
        toolSpec.description === "" ||
        toolSpec.inputSchema.json.type !== "object")
    )
      yield "toolSpec failed to satisfy a constraint."
  }
}

function* settingFaults(
  { inferenceConfig = {}, additionalModelRequestFields: fields = {}, toolConfig },
  family,
) {
  const { maxTokens, temperature, topP } = inferenceConfig
  for (const name of Object.keys(fields))
    if (!MODEL_FIELDS[family]?.test(name))
      yield `Malformed input request: extraneous key [${name}] is not permitted.`
  if (fields.anthropic_beta?.includes("new-flag")) yield "invalid beta flag"
  if (temperature > 1) yield "inferenceConfig.temperature must be less than or equal to 1."
  if (family === "claude" && temperature !== undefined && topP !== undefined)
    yield "`temperature` and `top_p` cannot both be specified."
  if (fields.thinking?.type !== "enabled") return
  if (!(maxTokens > fields.thinking.budget_tokens))
    yield "`max_tokens` must be greater than `thinking.budget_tokens`."
  if ((temperature ?? 1) !== 1) yield "`temperature` may only be set to 1 when thinking is enabled."
  if (toolConfig?.toolChoice && !toolConfig.toolChoice.auto)
    yield "Thinking may not be enabled when tool_choice forces tool use."
}

function* faults(id, body) {
  const family = /claude|nova|gpt-oss|gpt-5|llama/.exec(id)?.[0] ?? (id.startsWith("arn:") && "claude")
  if (!family) yield "The provided model identifier is invalid."
  for (const name of Object.keys(body)) if (!REQUEST_FIELDS.test(name)) yield `Unknown field ${name}`
  const blocks = [...(body.system ?? []), ...body.messages.flatMap(({ content }) => content)]
  const points = [...blocks, ...(body.toolConfig?.tools ?? [])].filter(({ cachePoint }) => cachePoint)
  if (points.length > 0 && (!["claude", "nova"].includes(family) || id.includes("claude-3-haiku")))
    yield "You invoked an unsupported model or your request did not allow prompt caching."
  if (points.length > 4) yield "A maximum of 4 blocks with cache_control may be provided."
  if (body.outputConfig?.textFormat && blocks.some(({ document }) => document?.citations))
    yield "Citations cannot be enabled when output format is set."
  yield* messageFaults(body, family)
  yield* blockFaults(blocks, family)
  yield* toolFaults(body, blocks, family)
  yield* settingFaults(body, family)
}

/** The first thing that Bedrock would refuse in a request, if there is one. */
export const converseFault = (id, body) => faults(id, body).next().value
