import * as z from "zod"
import { MAX_CHOICES } from "../../stream/reply-writer.js"
import { anyList, anyObject, integer, opt, stopSequences, stringOrList } from "../../util/validate.js"

/** OpenAI's form, or llama.cpp's list of pairs in which `false` bans a token. */
const logitBias = z.union(
  [
    z.record(z.string(), z.number()),
    z
      .array(z.tuple([z.number(), z.union([z.number(), z.literal(false)])]))
      .transform((pairs) =>
        Object.fromEntries(pairs.map(([id, bias]) => [id, bias === false ? -100 : bias])),
      ),
  ],
  "expected an object that maps token ids to numbers",
)

/** The fields that chat and completion requests share. */
export const sharedFields = {
  model: opt(z.string()),
  stream: opt(z.boolean()),
  stream_options: opt(z.looseObject({ include_usage: opt(z.boolean()) })),
  max_tokens: opt(integer),
  temperature: opt(z.number()),
  top_p: opt(z.number().min(0).max(1)),
  seed: opt(integer),
  presence_penalty: opt(z.number()),
  frequency_penalty: opt(z.number()),
  stop: opt(stopSequences),
  n: opt(integer.min(1).max(MAX_CHOICES)),
  logit_bias: opt(logitBias),
  user: opt(z.string()),
}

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
  prompt_cache_key: opt(z.string()),
  reasoning_effort: opt(z.string()),
  // OpenRouter's, DeepSeek's and Qwen's ways to steer thinking.
  reasoning: opt(
    z.looseObject({ enabled: opt(z.boolean()), effort: opt(z.string()), max_tokens: opt(integer) }),
  ),
  thinking: opt(z.looseObject({ type: opt(z.string()), budget_tokens: opt(integer) })),
  enable_thinking: opt(z.boolean()),
})

export type ChatRequest = z.infer<typeof requestSchema>

/** Some clients send arguments as an object. */
const toolArguments = z
  .union([z.string(), anyObject], "expected a string of JSON")
  .transform((value) => (typeof value === "string" ? value : JSON.stringify(value)))

const calledFunction = z.object({ name: z.string(), arguments: opt(toolArguments) })

export const toolCallSchema = z.looseObject({
  id: opt(z.string()),
  type: opt(z.string()),
  function: opt(calledFunction),
  custom: opt(z.object({ name: z.string(), input: z.string() })),
  extra_content: opt(anyObject),
})

export const messageSchema = z.looseObject({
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
})

export const functionSchema = z.looseObject({
  name: z.string().min(1),
  description: opt(z.string()),
  parameters: opt(anyObject),
  strict: opt(z.boolean()),
})

export const customToolSchema = z.object({
  name: z.string().min(1),
  description: opt(z.string()),
  format: opt(z.object({ grammar: opt(z.object({ syntax: z.string(), definition: z.string() })) })),
})

export const jsonSchemaFormat = z.object({
  name: opt(z.string()),
  description: opt(z.string()),
  schema: opt(anyObject),
  strict: opt(z.boolean()),
})
