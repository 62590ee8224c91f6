import { schemasIn, unknownKeys } from "./models.js"

// Chat and Responses, and the vendors that serve them.

const SHARED = "model tools tool_choice parallel_tool_calls temperature top_p stream"
const CHAT = `${SHARED} messages stop n response_format reasoning_effort presence_penalty frequency_penalty max_tokens`
const MISTRAL_FIELDS = `${CHAT} random_seed safe_prompt prompt_mode prediction prompt_cache_key metadata`
const GROQ_FIELDS = `${CHAT} max_completion_tokens seed user stream_options service_tier reasoning_format`
const OPENAI = `${SHARED} store metadata user prompt_cache_key prompt_cache_retention service_tier safety_identifier top_logprobs stream_options`
const OPENAI_CHAT = `${OPENAI} ${CHAT} max_completion_tokens seed logprobs logit_bias prediction verbosity`
const OPENAI_RESPONSES = `${OPENAI} input instructions reasoning text include max_output_tokens truncation previous_response_id client_metadata context_management`

const effortOf = (body) => body.reasoning_effort ?? body.reasoning?.effort
const formatOf = (body) => body.response_format ?? body.text?.format
const capOf = (body) => body.max_tokens ?? body.max_completion_tokens ?? body.max_output_tokens
const functionsOf = ({ tools = [] }) =>
  tools.filter(({ type }) => type === "function").map((tool) => tool.function ?? tool)
const isForced = ({ tool_choice: choice }) => choice === "required" || typeof choice === "object"
const hasImage = ({ messages }) => JSON.stringify(messages ?? []).includes('"image_url"')
const itemsOf = ({ input }) => (Array.isArray(input) ? input : [])
const quoted = (values, mark) => values.map((value) => `${mark}${value}${mark}`).join(", ")

function* chatHistory({ messages = [] }) {
  let open = []
  for (const { role, tool_calls = [], tool_call_id } of [...messages, {}]) {
    if (role === "tool" && !open.includes(tool_call_id))
      yield "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'."
    if (role !== "tool" && open.length > 0)
      yield "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. (insufficient tool messages following tool_calls message)"
    open = role === "tool" ? open.filter((id) => id !== tool_call_id) : tool_calls.map(({ id }) => id)
  }
}

function* responsesHistory(body) {
  if (body.previous_response_id || body.conversation) return
  const ids = (pattern) =>
    itemsOf(body)
      .filter(({ type }) => pattern.test(type))
      .map(({ call_id }) => call_id)
  const [calls, outputs] = [ids(/^(function|custom_tool)_call$/), ids(/^(function|custom_tool)_call_output$/)]
  for (const id of calls) if (!outputs.includes(id)) yield `No tool output found for function call ${id}.`
  for (const id of outputs)
    if (!calls.includes(id)) yield `No tool call found for function call output with call_id ${id}.`
  if (body.input?.length === 0)
    yield "One of \"input\" or \"previous_response_id\" or 'prompt' or 'conversation_id' must be provided."
}

function* openaiSchema(place, schema, strict) {
  const invalid = `Invalid schema for ${place}:`
  if (schema.type !== "object" || schema.anyOf || schema.oneOf || schema.allOf)
    yield `${invalid} schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.`
  if (!schema.properties) yield `${invalid} In context=(), object schema missing properties.`
  for (const { type, items, properties = {}, required = [], additionalProperties } of schemasIn(schema)) {
    if (type === "array" && !items) yield `${invalid} array schema missing items.`
    if (!strict || type !== "object") continue
    if (additionalProperties !== false)
      yield `${invalid} 'additionalProperties' is required to be supplied and to be false.`
    if (Object.keys(properties).some((name) => !required.includes(name)))
      yield `${invalid} 'required' is required to be supplied and to be an array including every key in properties.`
  }
}

function* openai(body, { efforts, usual, cap }) {
  const [effort, format, isChat] = [effortOf(body), formatOf(body), "messages" in body]
  const unsupported = (name) => `Unsupported parameter: '${name}' is not supported with this model.`
  const effortField = isChat ? "reasoning_effort" : "reasoning.effort"
  for (const key of unknownKeys(body, isChat ? OPENAI_CHAT : OPENAI_RESPONSES))
    yield `Unknown parameter: '${key}'.`
  if (effort && efforts.length === 0) yield unsupported(effortField)
  if (effort && !efforts.includes(effort))
    yield `Unsupported value: '${effort}' is not supported with the '${body.model}' model. Supported values are: ${quoted(efforts, "'")}.`
  if (efforts.length === 0 && body.include?.includes("reasoning.encrypted_content"))
    yield "Encrypted content is not supported with this model."
  const refused = [
    ...((effort ?? usual) === "none" ? [] : ["temperature", "top_p", "logprobs", "top_logprobs"]),
    ...(efforts.length === 0
      ? []
      : ["max_tokens", "stop", "presence_penalty", "frequency_penalty", "logit_bias"]),
  ]
  for (const key of refused) if (key in body) yield unsupported(key)
  if (body.temperature < 0)
    yield `Invalid 'temperature': decimal below minimum value. Expected a value >= 0, but got ${body.temperature} instead.`
  if (isChat && capOf(body) > cap)
    yield `max_tokens is too large: ${capOf(body)}. This model supports at most ${cap} completion tokens, whereas you provided ${capOf(body)}.`
  if (body.max_output_tokens < 16)
    yield "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."
  if (body.stop?.length > 4) yield "Invalid 'stop': array too long. Expected an array with maximum length 4."
  for (const { name, parameters, strict } of functionsOf(body))
    if (parameters) yield* openaiSchema(`function '${name}'`, parameters, strict)
  const { name, schema, strict } = format?.json_schema ?? format ?? {}
  if (schema) yield* openaiSchema(`response_format '${name}'`, schema, strict)
  if (format?.type === "json_object" && !/json/i.test(JSON.stringify(body.messages ?? body.input)))
    yield "Response input messages must contain the word 'json' in some form to use 'text.format' of type 'json_object'."
}

function* deepseek(body, { blind }) {
  const { messages = [] } = body
  const thinks = body.thinking?.type !== "disabled"
  const variant = (name) =>
    `Failed to deserialize the JSON body into the target type: unknown variant \`${name}\``
  if (messages.some(({ role }) => role === "developer")) yield variant("developer")
  if (blind && hasImage(body)) yield variant("image_url")
  if (body.n > 1) yield "Invalid n value (currently only n = 1 is supported)"
  if (formatOf(body)?.type === "json_schema") yield "This response_format type is unavailable now"
  if (formatOf(body)?.type === "json_object" && !/json/i.test(JSON.stringify(messages)))
    yield "Prompt must contain the word 'json' in some form to use 'response_format' of type 'json_object'."
  if (thinks && isForced(body)) yield "Thinking mode does not support this tool_choice"
  if (thinks && messages.some((message) => message.tool_calls && !("reasoning_content" in message)))
    yield "The `reasoning_content` in the thinking mode must be passed back to the API."
  for (const [at, { type, call_id }] of itemsOf(body).entries())
    if (type === "function_call" && !/^function_call/.test(body.input[at + 1]?.type))
      yield `No tool output found for tool call ${call_id}.`
}

function* groq(body, { efforts, cap }) {
  const { messages, reasoning_effort: effort } = body
  for (const key of unknownKeys(body, GROQ_FIELDS)) yield `property '${key}' is unsupported`
  for (const [at, message] of messages.entries())
    if ("reasoning_content" in message)
      yield `'messages.${at}' : for 'role:assistant' the following must be satisfied[('messages.${at}' : property 'reasoning_content' is unsupported)]`
  if (effort && !efforts.includes(effort)) yield `\`reasoning_effort\` must be one of ${quoted(efforts, "`")}`
  if (capOf(body) > cap) yield `\`max_completion_tokens\` must be less than or equal to \`${cap}\``
  if (body.n > 1) yield "'n' : number must be at most 1"
  if (body.stop?.length > 4) yield "'stop' : maximum number of items is 4"
  if (hasImage(body)) yield `messages[${messages.length - 1}].content must be a string`
}

function* mistral(body, { efforts }) {
  const { messages, reasoning_effort: effort, tools = [] } = body
  const invalid = (detail) => ({ status: 422, body: { object: "error", message: { detail } } })
  const extras = [
    ...unknownKeys(body, MISTRAL_FIELDS).map((key) => [key]),
    ...messages.flatMap((message, at) =>
      unknownKeys(message, "role content tool_calls tool_call_id name prefix").map((key) => [
        "messages",
        at,
        message.role,
        key,
      ]),
    ),
  ]
  if (extras.length > 0)
    yield invalid(
      extras.map((loc) => ({
        type: "extra_forbidden",
        loc: ["body", ...loc],
        msg: "Extra inputs are not permitted",
      })),
    )
  for (const { type } of tools)
    if (type !== "function") yield invalid([{ type: "enum", msg: "Input should be 'function'", input: type }])
  if (effort && efforts.length === 0) yield "reasoning_effort is not enabled for this model"
  if (effort && !efforts.includes(effort))
    yield `reasoning_effort ${effort} is not supported for this model, supported values: [${quoted(efforts, "'")}]`
  if (JSON.stringify(messages).includes('"input_audio"')) yield "Audio input is not enabled for this model"
  for (const [at, { role, tool_calls = [] }] of messages.entries()) {
    const before = messages[at - 1]?.role
    if (role === "system" && ["tool", "assistant"].includes(before))
      yield `Unexpected role 'system' after role '${before}'`
    for (const { id } of tool_calls)
      if (!/^[a-z\d]{9}$/i.test(id))
        yield `Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.`
  }
  if (messages.at(-1).role === "assistant" && !messages.at(-1).prefix)
    yield "Expected last role User or Tool (or Assistant with prefix True) for serving but got assistant"
}

function* xai(body) {
  const invalid = (reason) => ({
    status: 422,
    body: `Failed to deserialize the JSON body into the target type: ${reason}`,
  })
  for (const { type } of body.tools ?? [])
    if (["namespace", "custom"].includes(type)) yield invalid(`tools[0].type: unknown variant \`${type}\``)
  if (itemsOf(body).some(({ type }) => type === "custom_tool_call"))
    yield invalid("data did not match any variant of untagged enum ModelInput")
}

function* vllm({ messages }) {
  if (messages.slice(1).some(({ role }) => role === "system"))
    yield "System message must be at the beginning."
  if (!messages.some(({ role }) => role === "user")) yield "No user query found in messages."
}

function* cerebras(body, { efforts }) {
  for (const [at, message] of body.messages.entries())
    if ("reasoning_content" in message)
      yield `messages.${at}.assistant.reasoning_content: property 'messages.${at}.assistant.reasoning_content' is unsupported`
  if (body.reasoning_effort && !efforts.includes(body.reasoning_effort))
    yield `Unsupported reasoning effort: ${body.reasoning_effort}. Supported values are ${quoted(efforts, "'")}.`
}

const VENDORS = { openai, deepseek, groq, mistral, xai, vllm, cerebras }

export function* openaiRefusals(body, model) {
  if (model && model.vendor in VENDORS) yield* VENDORS[model.vendor](body, model)
  for (const [at, { name }] of functionsOf(body).entries())
    if (!/^[\w-]{1,64}$/.test(name))
      yield `Invalid 'tools[${at}].name': string does not match pattern '^[a-zA-Z0-9_-]+$'.`
  if (body.tool_choice && body.messages && !body.tools)
    yield "'tool_choice' is only allowed when 'tools' are specified."
  yield* "messages" in body ? chatHistory(body) : responsesHistory(body)
}
