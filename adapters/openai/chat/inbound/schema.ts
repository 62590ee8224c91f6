import * as z from "zod"
import { asJsonText } from "../../../util/json-text.js"
import { anyList, anyObject, integer, opt, stringOrList } from "../../../util/validate.js"
import { sharedFields } from "../../shared/inbound/schema.js"

export const requestSchema = z.looseObject({
  messages: anyList.min(1, "must hold at least one message"),
  ...sharedFields,
  max_completion_tokens: opt(integer),
  logprobs: opt(z.union([z.boolean(), integer], "expected a boolean")),
  top_logprobs: opt(integer.min(0)),
  tools: opt(anyList),
  tool_choice: z.unknown().optional(),
  parallel_tool_calls: opt(z.boolean()),
  functions: opt(anyList),
  function_call: z.unknown().optional(),
  response_format: opt(
    z.looseObject({
      type: opt(z.string()),
      json_schema: opt(anyObject),
      schema: opt(z.union([z.string(), anyObject], "expected a schema")),
    }),
  ),
  // llama.cpp's short form of `response_format`.
  json_schema: opt(anyObject),
  // Anthropic's field, which Cursor sends here.
  system: opt(stringOrList),
  prompt_cache_key: opt(z.string()),
  reasoning_effort: opt(z.string()),
  // OpenRouter's, DeepSeek's and Qwen's fields for controlling thinking.
  reasoning: opt(
    z.looseObject({ enabled: opt(z.boolean()), effort: opt(z.string()), max_tokens: opt(integer) }),
  ),
  thinking: opt(z.looseObject({ type: opt(z.string()), budget_tokens: opt(integer) })),
  enable_thinking: opt(z.boolean()),
})

export type ChatRequest = z.infer<typeof requestSchema>

/** Some clients send arguments as an object. */
const toolArguments = z.union([z.string(), anyObject], "expected a string of JSON").transform(asJsonText)

const calledFunction = z.object({ name: z.string(), arguments: opt(toolArguments) })

export const toolCallSchema = z.looseObject({
  id: opt(z.string()),
  type: opt(z.string()),
  function: opt(calledFunction),
  custom: opt(z.object({ name: z.string(), input: z.string() })),
  extra_content: opt(anyObject),
})

export const messageSchema = z.object({
  role: z.enum(["system", "developer", "user", "assistant", "tool", "function"]),
  content: opt(stringOrList),
  name: opt(z.string()),
  refusal: opt(z.string()),
  reasoning_content: opt(z.string()),
  reasoning: opt(z.string()),
  reasoning_text: opt(z.string()),
  tool_calls: opt(z.array(toolCallSchema)),
  function_call: opt(calledFunction),
  tool_call_id: opt(z.string()),
  cache_control: z.unknown().optional(),
})
