import { applySummary } from "../../../compaction/apply-summary.js"
import { invalid } from "../../../internal/errors.js"
import { extraOf } from "../../../internal/extra.js"
import type { Losses } from "../../../internal/losses.js"
import { mergeReasoning, reasoningFromEffort } from "../../../internal/reasoning.js"
import type { InternalRequest, Message, OutputFormat } from "../../../internal/request.js"
import { readSettings, tokenCap } from "../../../internal/settings.js"
import { spelling } from "../../../internal/spelling.js"
import { asList, type JsonObject, omit, unlessBlank } from "../../../util/json.js"
import { check } from "../../../util/validate.js"
import { passHeaders, type WireRequest } from "../../../wire.js"
import { parseExtensions } from "../../shared/inbound/parse-extensions.js"
import { jsonSchemaFormat } from "../../shared/inbound/schema.js"
import { CLIENT_SETTINGS, LOGPROBS_INCLUDE, RESPONSES } from "../protocol.js"
import { COMPACT_PATH, parseContextEdits, TRIGGER } from "./compaction.js"
import { echoOf } from "./echo-request.js"
import { owningResponse } from "./ids.js"
import { InputReader } from "./parse-input.js"
import { parseToolChoice, parseTools } from "./parse-tools.js"
import { type ResponsesRequest, requestSchema } from "./schema.js"
import { withholdDeferred } from "./tool-search.js"

const MODELLED = Object.keys(requestSchema.shape)

function parseFormat(format: JsonObject | undefined): OutputFormat | undefined {
  if (format?.type !== "json_schema") return format?.type === "json_object" ? { type: "json" } : undefined
  const { schema, ...naming } = check(jsonSchemaFormat, format, "text.format")
  if (!schema) throw invalid("text.format.schema", "is required")
  return { type: "schema", schema, ...naming }
}

export function inputItems(input: unknown): unknown[] {
  return typeof input === "string" ? [{ role: "user", content: input }] : asList(input)
}

export function parseRequest(request: WireRequest, losses: Losses): InternalRequest {
  const wire = check(requestSchema, request.body)
  return request.path?.startsWith(COMPACT_PATH)
    ? parseCompact(wire, request, losses)
    : parseCreate(wire, request, losses)
}

/** The compact route is the same as a request whose input ends in a compaction trigger. */
function parseCompact(wire: ResponsesRequest, request: WireRequest, losses: Losses): InternalRequest {
  if (!wire.model) throw invalid("model", "is required")
  const items = inputItems(wire.input)
  if (items.length === 0 && !wire.previous_response_id) throw invalid("input", "is required")
  const triggered = { ...wire, input: [...items, { type: TRIGGER }], store: false, stream: false }
  const parsed = parseCreate(triggered, request, losses)
  return { ...parsed, delivery: { stream: false, compacted: items } }
}

function parseCreate(wire: ResponsesRequest, request: WireRequest, losses: Losses): InternalRequest {
  const items = inputItems(wire.input)
  const input = new InputReader().read(items)
  const instructions: Message[] = wire.instructions
    ? [{ role: "system", parts: [{ type: "text", text: wire.instructions }], path: "instructions" }]
    : []
  const messages = applySummary([...instructions, ...input.messages])
  if (messages.length === 0 && !wire.prompt && !wire.previous_response_id && !wire.conversation)
    throw invalid("input", "is required")
  if (wire.background) losses.add("background", "changed", "unsupported-setting")
  const { effort, summary, generate_summary, enabled, max_tokens, ...reasoningFields } = wire.reasoning ?? {}
  const { format: wireFormat, ...textFields } = wire.text ?? {}
  // `recall` has already put a response of ours into the input. Any other id goes on to the provider.
  const recalled = owningResponse(wire.previous_response_id) ? ["previous_response_id"] : []
  const settings = {
    ...readSettings(wire, CLIENT_SETTINGS),
    maxTokens: tokenCap(wire.max_output_tokens),
    logprobs: asList(wire.include).includes(LOGPROBS_INCLUDE)
      ? (wire.top_logprobs ?? 0)
      : wire.top_logprobs || undefined,
  }
  const extensions = parseExtensions(omit(wire, [...MODELLED, ...recalled]), settings)
  // A later declaration of a tool replaces an earlier one.
  const declared = [...withholdDeferred(parseTools(wire.tools ?? [], "tools")), ...input.tools]
  const tools = [
    ...new Map(
      declared.map((tool, at) => [
        tool.type === "native" ? at : `${tool.namespace?.name} ${tool.name}`,
        tool,
      ]),
    ).values(),
  ]
  const toolChoice = tools.length > 0 ? parseToolChoice(wire.tool_choice) : undefined
  const hostedChoice = tools.length > 0 && !toolChoice ? wire.tool_choice : undefined
  const reasoning = mergeReasoning(
    extensions.reasoning,
    { enabled, budget: max_tokens },
    reasoningFromEffort(effort),
    (summary ?? generate_summary) ? { enabled: true } : undefined,
  )
  const format = parseFormat(wireFormat)
  return {
    protocol: RESPONSES,
    model: unlessBlank(wire.model),
    messages,
    tools,
    toolChoice,
    parallelToolCalls: wire.parallel_tool_calls,
    settings,
    reasoning,
    format,
    contextEdits: parseContextEdits(wire.context_management, items),
    delivery: {
      stream: wire.stream ?? false,
      echo: echoOf(wire),
    },
    headers: passHeaders(request, ["openai-beta"]),
    extra: extraOf(
      RESPONSES,
      { ...extensions.unknown, tool_choice: hostedChoice },
      {
        nested: { ...extensions.nested, reasoning: reasoningFields, text: textFields },
        spellings: {
          ...extensions.spellings,
          tools: tools.length > 0 ? spelling({ tools: wire.tools ?? [] }, tools) : undefined,
          toolChoice: toolChoice && spelling({ tool_choice: wire.tool_choice }, toolChoice),
          reasoning: spelling({ reasoning: wire.reasoning, ...extensions.reasoningFields }, reasoning),
          format: spelling({ text: wire.text }, format),
          logprobs: spelling({ top_logprobs: wire.top_logprobs }, settings.logprobs),
        },
      },
    ),
  }
}
