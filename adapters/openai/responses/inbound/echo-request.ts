import type { FunctionTool, ResponseFormatTextJSONSchemaConfig } from "openai/resources/responses/responses"
import { asList, isObject, omit } from "../../../util/json.js"
import { type Loose, verbatim } from "../../../util/vendor-types.js"
import type { ReplyBody } from "../types.js"
import type { ResponsesRequest } from "./schema.js"

/** The values that a response shows for fields that the request left out. Strict clients require them all. */
const DEFAULTS: Partial<ReplyBody> = {
  instructions: null,
  previous_response_id: null,
  tool_choice: "auto",
  parallel_tool_calls: true,
  truncation: "disabled",
  temperature: 1,
  top_p: 1,
  presence_penalty: 0,
  frequency_penalty: 0,
  top_logprobs: 0,
  max_output_tokens: null,
  max_tool_calls: null,
  store: true,
  service_tier: "default",
  metadata: {},
  safety_identifier: null,
  prompt_cache_key: null,
}

const FORMAT_DEFAULTS: Loose<ResponseFormatTextJSONSchemaConfig> = { description: null, strict: false }

function echoTool(tool: unknown): unknown {
  if (!isObject(tool)) return tool
  // An MCP tool's credentials would otherwise be stored with the response.
  return tool.type === "function"
    ? ({ description: null, parameters: null, strict: null, ...tool } satisfies Partial<FunctionTool>)
    : omit(tool, ["authorization", "headers"])
}

/** The request's fields as a response repeats them. */
export function echoOf(wire: ResponsesRequest): Partial<ReplyBody> {
  const { conversation } = wire
  const { format = { type: "text" }, ...text } = wire.text ?? {}
  return {
    ...Object.fromEntries(Object.entries(DEFAULTS).map(([key, value]) => [key, wire[key] ?? value])),
    background: false,
    tools: verbatim(asList(wire.tools).map(echoTool)),
    text: {
      ...text,
      format: verbatim(format.type === "json_schema" ? { ...FORMAT_DEFAULTS, ...format } : format),
    },
    reasoning: {
      ...verbatim<object>(wire.reasoning),
      effort: verbatim(wire.reasoning?.effort ?? null),
      summary: verbatim(wire.reasoning?.summary ?? null),
    },
    user: wire.user,
    conversation:
      typeof conversation === "string" ? { id: conversation } : verbatim(conversation ?? undefined),
  }
}
