import { invalid } from "../../../internal/errors.js"
import { extraOf, unmodelled } from "../../../internal/extra.js"
import { mergeReasoning, reasoningFromEffort } from "../../../internal/reasoning.js"
import type { InternalRequest, OutputFormat, Reasoning } from "../../../internal/request.js"
import { readSettings, tokenCap } from "../../../internal/settings.js"
import { spelling } from "../../../internal/spelling.js"
import { isVsCode } from "../../../shared/user-agents.js"
import { isObject, omit, stringsUnder, tryParseExact, unlessBlank } from "../../../util/json.js"
import { check, checkOptional } from "../../../util/validate.js"
import type { WireRequest } from "../../../wire.js"
import { parseExtensions } from "../../shared/inbound/parse-extensions.js"
import { jsonSchemaFormat } from "../../shared/inbound/schema.js"
import { CHAT } from "../../shared/protocol.js"
import { CHAT_SETTINGS } from "../protocol.js"
import { parseMessages, parseSystem } from "./parse-messages.js"
import { parseChatTool, parseFunction, toolChoiceSchema } from "./parse-tools.js"
import { type ChatRequest, requestSchema } from "./schema.js"

function parseFormat(wire: ChatRequest["response_format"]): OutputFormat | undefined {
  if (!wire || (wire.type ?? "text") === "text") return undefined
  if (wire.json_schema) {
    const { schema, ...naming } = check(jsonSchemaFormat, wire.json_schema, "response_format.json_schema")
    // Some clients put the schema itself where its wrapper belongs.
    return { type: "schema", schema: schema ?? omit(wire.json_schema, ["name", "strict"]), ...naming }
  }
  if (!wire.schema) {
    if (wire.type === "json_object") return { type: "json" }
    throw invalid(
      "response_format",
      'expected the type "text", "json_object", or "json_schema" with a schema',
    )
  }
  // llama.cpp's clients put a schema beside "json_object", and MLC's write it as text.
  const schema = typeof wire.schema === "string" ? tryParseExact(wire.schema) : wire.schema
  if (!isObject(schema)) throw invalid("response_format.schema", "is not a JSON object")
  return { type: "schema", schema }
}

function parseReasoning({
  reasoning_effort,
  reasoning,
  thinking,
  enable_thinking,
}: ChatRequest): Reasoning | undefined {
  return mergeReasoning(
    {
      enabled: enable_thinking ?? reasoning?.enabled,
      budget: reasoning?.max_tokens ?? thinking?.budget_tokens,
    },
    thinking?.type ? { enabled: thinking.type !== "disabled" } : undefined,
    reasoningFromEffort(reasoning_effort ?? reasoning?.effort),
  )
}

/** Its content is a text, or a list of text parts. The field also stays in `extra`, for a provider that takes it. */
function parsePrediction(prediction: unknown): string | undefined {
  if (!isObject(prediction)) return undefined
  const { content } = prediction
  return unlessBlank(typeof content === "string" ? content : stringsUnder(content, "text").join(""))
}

export function parseRequest(request: WireRequest): InternalRequest {
  const wire = check(requestSchema, request.body)
  const { logprobs, reasoning_effort, thinking, enable_thinking, response_format } = wire
  const settings = readSettings(wire, CHAT_SETTINGS)
  settings.maxTokens = tokenCap(wire.max_completion_tokens ?? wire.max_tokens)
  if (logprobs) settings.logprobs = logprobs === true ? (wire.top_logprobs ?? 0) : logprobs
  const extensions = parseExtensions(unmodelled(wire, requestSchema), settings)
  const { spellings, nested, unknown } = extensions
  const reasoning = mergeReasoning(extensions.reasoning, parseReasoning(wire))
  const reasoningFields = { reasoning_effort, reasoning: wire.reasoning, thinking, enable_thinking }
  spellings.reasoning = spelling(Object.assign(reasoningFields, extensions.reasoningFields), reasoning)
  if (typeof logprobs === "number") spellings.logprobs = spelling({ logprobs }, settings.logprobs)
  const max_completion_tokens = tokenCap(wire.max_completion_tokens)
  spellings.tokenLimitField = spelling({ max_completion_tokens }, settings.maxTokens)
  if (wire.stream && wire.stream_options) nested.stream_options = omit(wire.stream_options, ["include_usage"])
  const legacy = !wire.tools?.length && Boolean(wire.functions?.length)
  const tools = legacy
    ? (wire.functions ?? []).map((value, index) => parseFunction(value, `functions[${index}]`))
    : (wire.tools ?? []).flatMap((value, index) => parseChatTool(value, `tools[${index}]`))
  const choiceField = legacy ? "function_call" : "tool_choice"
  const serial = isObject(wire.tool_choice) && wire.tool_choice.disable_parallel_tool_use === true
  return {
    protocol: CHAT,
    model: unlessBlank(wire.model),
    messages: parseSystem(wire.system).concat(parseMessages(wire.messages)),
    tools,
    toolChoice:
      tools.length > 0 ? checkOptional(toolChoiceSchema, wire[choiceField], choiceField) : undefined,
    parallelToolCalls: wire.parallel_tool_calls ?? (serial ? false : undefined),
    settings,
    reasoning,
    format:
      parseFormat(response_format) ?? (wire.json_schema && { type: "schema", schema: wire.json_schema }),
    prediction: parsePrediction(unknown?.prediction),
    delivery: {
      stream: wire.stream ?? false,
      includeUsage: wire.stream_options?.include_usage,
      variant: legacy ? "functions" : undefined,
      thinkingField: isVsCode(request) ? "reasoning_text" : undefined,
    },
    extra: extraOf(CHAT, unknown, { nested, spellings }),
  }
}
