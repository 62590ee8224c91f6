import * as z from "zod"
import { anyList, anyObject, integer, opt, stopSequences, stringOrList } from "../../util/validate.js"

const format = z.looseObject({ schema: anyObject })

export const requestSchema = z.looseObject({
  messages: anyList.min(1, "must hold at least one message"),
  model: opt(z.string()),
  system: opt(stringOrList),
  max_tokens: opt(integer),
  temperature: opt(z.number()),
  top_p: opt(z.number().min(0).max(1)),
  top_k: opt(integer),
  stop_sequences: opt(stopSequences),
  stream: opt(z.boolean()),
  tools: opt(anyList),
  tool_choice: z.unknown().optional(),
  thinking: opt(z.looseObject({ type: z.string(), budget_tokens: opt(integer) })),
  output_config: opt(z.looseObject({ effort: opt(z.string()), format: opt(format) })),
  output_format: opt(format),
  metadata: opt(z.looseObject({ user_id: opt(z.string()) })),
  cache_control: opt(anyObject),
})

export const messageSchema = z.object({
  role: z.enum(["user", "assistant", "system"]),
  content: opt(stringOrList),
})

/** What every block and every tool may have. */
const marked = { type: z.unknown().optional(), cache_control: z.unknown().optional() }
const parallel = { disable_parallel_tool_use: opt(z.boolean()) }

export const toolChoiceSchema = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.enum(["auto", "any", "none"]), ...parallel }),
    z.object({ type: z.literal("tool"), name: z.string(), ...parallel }),
  ],
  'expected an object whose type is "auto", "any", "tool" or "none"',
)

export const toolSchema = z.object({
  ...marked,
  name: z.string().min(1),
  description: opt(z.string()),
  input_schema: opt(anyObject),
  strict: opt(z.boolean()),
})

export const blockSchemas = {
  text: z.object({ ...marked, text: opt(z.string()) }),
  media: z.object({ ...marked, source: z.looseObject({ type: z.string() }), title: opt(z.string()) }),
  thinking: z.object({ ...marked, thinking: opt(z.string()), signature: opt(z.string()) }),
  redacted: z.object({ ...marked, data: z.string() }),
  toolUse: z.object({ ...marked, id: z.string(), name: z.string(), input: z.unknown().optional() }),
  toolResult: z.object({
    ...marked,
    tool_use_id: z.string(),
    content: opt(stringOrList),
    is_error: opt(z.boolean()),
  }),
}

export const sourceSchemas = {
  inline: z.object({ media_type: z.string(), data: z.string() }),
  url: z.object({ url: z.string() }),
}
