import * as z from "zod"
import { secondsIn } from "../../util/duration.js"
import { anyList, anyObject, integer, opt, stopSequences } from "../../util/validate.js"

/** Seconds, or a Go duration such as "1h30m". A negative one means for ever. */
const duration = z.union(
  [
    z.number(),
    z
      .string()
      .regex(/^-?(\d+(\.\d+)?(ms|s|m|h))*(\d+)?$/)
      .transform((text) => {
        if (!/\d/.test(text)) return undefined
        return text.startsWith("-") ? -1 : secondsIn(text)
      }),
  ],
  'expected seconds, or a duration such as "5m"',
)

export const optionsSchema = z.looseObject({
  num_predict: opt(integer),
  temperature: opt(z.number()),
  top_p: opt(z.number().min(0).max(1)),
  top_k: opt(integer),
  min_p: opt(z.number()),
  seed: opt(integer),
  presence_penalty: opt(z.number()),
  frequency_penalty: opt(z.number()),
  repeat_penalty: opt(z.number()),
  repeat_last_n: opt(integer),
  stop: opt(stopSequences),
})

const images = opt(z.array(z.string()))

export const commonSchema = z.looseObject({
  model: opt(z.string()),
  stream: opt(z.boolean()),
  think: opt(z.union([z.boolean(), z.string()], "expected a boolean or an effort")),
  format: opt(z.union([z.enum(["json", ""]), anyObject], 'expected "json" or a JSON Schema')),
  options: opt(optionsSchema),
  keep_alive: opt(duration),
  logprobs: opt(z.boolean()),
  top_logprobs: opt(integer.min(0)),
})

export const chatSchema = z.looseObject({
  messages: anyList.min(1, "must hold at least one message"),
  tools: opt(anyList),
})

export const generateSchema = z.looseObject({
  prompt: opt(z.string()),
  suffix: opt(z.string()),
  system: opt(z.string()),
  images,
  raw: opt(z.boolean()),
  template: opt(z.string()),
})

export const messageSchema = z.looseObject({
  role: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["system", "user", "assistant", "tool"])),
  content: opt(z.string()),
  thinking: opt(z.string()),
  images,
  tool_name: opt(z.string()),
  tool_call_id: opt(z.string()),
  tool_calls: opt(
    z.array(
      z.object({
        id: opt(z.string()),
        function: z.object({
          name: z.string(),
          arguments: opt(z.union([anyObject, z.string()], "expected an object")),
        }),
        extra_content: z.unknown().optional(),
      }),
    ),
  ),
})
