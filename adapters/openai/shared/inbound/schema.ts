import * as z from "zod"
import { MAX_CHOICES } from "../../../stream/reply-writer.js"
import { anyObject, integer, opt, stopSequences } from "../../../util/validate.js"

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

export const functionSchema = z.object({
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
