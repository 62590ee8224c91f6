import { schemasIn, unknownKeys } from "./models.js"

const FIELDS = `model messages system max_tokens tools tool_choice thinking output_config output_format temperature top_p
  top_k stop_sequences stream metadata cache_control service_tier context_management mcp_servers container speed
  inference_geo`

export const blocksOf = (content) =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? [])
const ofType = (message, type) => blocksOf(message?.content).filter((block) => block.type === type)

/** Consecutive messages of one role are one turn. */
function turnsOf(messages) {
  const turns = []
  for (const { role, content } of messages) {
    if (turns.at(-1)?.role === role) turns.at(-1).content.push(...blocksOf(content))
    else turns.push({ role, content: [...blocksOf(content)] })
  }
  return turns
}

function* history({ messages = [], system }) {
  if (messages.length === 0) yield "messages: at least one message is required"
  const turns = turnsOf(messages)
  if (
    [...blocksOf(system), ...turns.flatMap(({ content }) => content)].some(
      ({ type, text }) => type === "text" && !text.trim(),
    )
  )
    yield "messages: text content blocks must contain non-whitespace text"
  for (const [at, turn] of turns.entries()) {
    const calls = ofType(turn, "tool_use").map(({ id }) => id)
    const answered = turns[at + 1]?.content.slice(0, calls.length).map(({ tool_use_id }) => tool_use_id) ?? []
    const open = calls.filter((id) => !answered.includes(id))
    if (open.length > 0)
      yield `messages.${at}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${open}`
    if (calls.some((id) => !/^[\w-]+$/.test(id)))
      yield `messages.${at}.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'`
    for (const { tool_use_id: id } of ofType(turn, "tool_result"))
      if (!ofType(turns[at - 1], "tool_use").some((call) => call.id === id))
        yield `messages.${at}.content.0: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${id}`
  }
}

function* strictSchema(schema, place) {
  for (const node of schemasIn(schema)) {
    if (node.type === "object" && node.additionalProperties !== false)
      yield `${place}: For 'object' type, 'additionalProperties' must be explicitly set to false`
    if ("minimum" in node || "maximum" in node)
      yield `${place}: For '${node.type}' type, properties maximum, minimum are not supported`
  }
  for (const [name, definition] of Object.entries(schema.$defs ?? {}))
    if (JSON.stringify(definition).includes(`"#/$defs/${name}"`))
      yield `${place}: Invalid schema: Circular reference detected in schema definitions: ${name} -> ${name}.`
}

function* schemas({ tools = [], output_config }) {
  for (const [at, { name, input_schema: schema, strict }] of tools.entries()) {
    if (!schema) continue
    const place = `tools.${at}.custom`
    if (!/^[\w-]{1,128}$/.test(name))
      yield `${place}.name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'`
    if (schema.type !== "object") yield `${place}.input_schema.type: Input should be 'object'`
    if (schema.anyOf || schema.oneOf || schema.allOf)
      yield `${place}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`
    if (strict) yield* strictSchema(schema, place)
  }
  const strict = tools.filter((tool) => tool.strict)
  if (strict.length > 20)
    yield `Too many strict tools (${strict.length}). The maximum number of strict tools supported is 20.`
  if (output_config?.format) yield* strictSchema(output_config.format.schema, "output_config.format.schema")
}

function* settings(body, counting) {
  const { temperature = 1, top_k, thinking, max_tokens, tool_choice } = body
  if (!counting && !max_tokens) yield "max_tokens: Field required"
  if (temperature > 1) yield "temperature: range: 0..1"
  if (JSON.stringify(body).split('"cache_control":').length > 5)
    yield "A maximum of 4 blocks with cache_control may be provided."
  if (thinking?.type !== "enabled" && thinking?.type !== "adaptive") return
  if (temperature !== 1)
    yield "`temperature` may only be set to 1 when thinking is enabled or in adaptive mode."
  if (top_k !== undefined) yield "`top_k` must be unset when thinking is enabled."
  if (thinking.type === "adaptive") return
  if (thinking.budget_tokens < 1024)
    yield "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
  if (max_tokens <= thinking.budget_tokens)
    yield "`max_tokens` must be greater than `thinking.budget_tokens`."
  if (["any", "tool"].includes(tool_choice?.type))
    yield "Thinking may not be enabled when tool_choice forces tool use."
}

function* ofModel(body, model) {
  const { thinking, output_config: { effort } = {}, max_tokens, messages, tool_choice } = body
  for (const key of unknownKeys(body, FIELDS)) yield `${key}: Extra inputs are not permitted`
  for (const key of ["temperature", "top_p", "top_k"])
    if (!model.samples && (body[key] ?? 1) !== 1) yield `\`${key}\` is deprecated for this model.`
  if (body.temperature !== undefined && body.top_p !== undefined)
    yield "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
  if (max_tokens > model.cap)
    yield `max_tokens: ${max_tokens} > ${model.cap}, which is the maximum allowed number of output tokens for ${body.model}`
  if (thinking && !model.thinking.includes(thinking.type))
    yield thinking.type === "adaptive"
      ? "adaptive thinking is not supported on this model"
      : `"thinking.type.${thinking.type}" is not supported for this model. Use "thinking.type.adaptive" and "output_config.effort" to control thinking behavior.`
  if (effort && model.efforts.length === 0) yield "This model does not support the effort parameter."
  if (effort && !model.efforts.includes(effort))
    yield `This model does not support effort level '${effort}'. Supported levels: ${model.efforts.toSorted().join(", ")}.`
  if (model.neverForced && ["any", "tool"].includes(tool_choice?.type))
    yield 'tool_choice: type "tool" and "any" are not supported for this model.'
  if (!model.prefill && messages.at(-1)?.role === "assistant")
    yield "This model does not support assistant message prefill. The conversation must end with a user message."
  if (!model.lateSystem && messages.some(({ role }) => role === "system"))
    yield "messages: role 'system' is not supported on this model"
  if (messages.some((message) => ofType(message, "thinking").some(({ signature }) => !signature)))
    yield "messages.1.content.0: Invalid `signature` in `thinking` block"
}

export function* anthropicRefusals(body, model, path) {
  if (model) yield* ofModel(body, model)
  yield* settings(body, path.includes("count_tokens"))
  yield* history(body)
  yield* schemas(body)
}
