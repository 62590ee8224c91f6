import * as z from "zod"
import { anyList, anyObject, integer, opt, stringOrList } from "../../../util/validate.js"

export const requestSchema = z.looseObject({
  model: opt(z.string()),
  input: opt(stringOrList),
  instructions: opt(z.string()),
  stream: opt(z.boolean()),
  background: opt(z.boolean()),
  tools: opt(anyList),
  tool_choice: z.unknown().optional(),
  parallel_tool_calls: opt(z.boolean()),
  max_output_tokens: opt(integer),
  temperature: opt(z.number()),
  top_p: opt(z.number().min(0).max(1)),
  presence_penalty: opt(z.number()),
  frequency_penalty: opt(z.number()),
  top_logprobs: opt(integer.min(0)),
  user: opt(z.string()),
  prompt_cache_key: opt(z.string()),
  reasoning: opt(
    z.looseObject({
      effort: opt(z.string()),
      summary: opt(z.string()),
      generate_summary: opt(z.string()),
      // OpenRouter adds these two.
      enabled: opt(z.boolean()),
      max_tokens: opt(integer),
    }),
  ),
  text: opt(
    z.looseObject({ format: opt(z.looseObject({ type: z.enum(["text", "json_object", "json_schema"]) })) }),
  ),
})

export type ResponsesRequest = z.infer<typeof requestSchema>

const texts = opt(z.array(z.object({ text: opt(z.string()) })))
const call = { call_id: z.string(), name: z.string(), namespace: opt(z.string()) }

export const itemSchemas = {
  any: z.looseObject({ type: opt(z.string()) }),
  message: z.looseObject({
    role: z.enum(["user", "assistant", "system", "developer"]),
    content: opt(stringOrList),
  }),
  reasoning: z.looseObject({
    id: opt(z.string()),
    summary: texts,
    content: texts,
    encrypted_content: opt(z.string()),
  }),
  functionCall: z.looseObject({ ...call, arguments: opt(z.string()) }),
  customCall: z.looseObject({ ...call, input: opt(z.string()) }),
  output: z.looseObject({ call_id: opt(z.string()), output: z.unknown().optional() }),
  agentMessage: z.object({ content: opt(stringOrList) }),
  tools: z.object({ tools: anyList }),
}

export const contentSchemas = {
  text: z.looseObject({ text: opt(z.string()) }),
  refusal: z.looseObject({ refusal: z.string() }),
  image: z.looseObject({ image_url: opt(z.string()), detail: opt(z.string()) }),
  file: z.looseObject({ file_data: opt(z.string()), file_url: opt(z.string()), filename: opt(z.string()) }),
}

const described = { name: z.string().min(1), description: opt(z.string()) }

export const toolSchemas = {
  function: z.looseObject({ ...described, parameters: opt(anyObject), strict: opt(z.boolean()) }),
  custom: z.looseObject({
    ...described,
    format: opt(z.object({ syntax: opt(z.string()), definition: opt(z.string()) })),
  }),
  namespace: z.object({ ...described, tools: anyList }),
}

const reference = z.looseObject({ type: z.string(), name: opt(z.string()) })

export const toolChoiceSchema = z.union(
  [
    z.enum(["none", "auto", "required"]),
    reference.extend({ mode: opt(z.enum(["auto", "required"])), tools: opt(z.array(reference)) }),
  ],
  'expected "none", "auto", "required" or an object that names a tool',
)
