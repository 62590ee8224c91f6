import * as z from "zod"
import { anyList, anyObject, integer, opt, stopSequences } from "../../util/validate.js"

const mode = z.enum(["auto", "any", "none", "validated"])

export const generationSchema = z.object({
  max_output_tokens: opt(integer),
  temperature: opt(z.number()),
  top_p: opt(z.number().min(0).max(1)),
  top_k: opt(integer),
  seed: opt(integer),
  presence_penalty: opt(z.number()),
  frequency_penalty: opt(z.number()),
  stop_sequences: opt(stopSequences),
  thinking_level: opt(z.string()),
  thinking_summaries: opt(z.enum(["auto", "none"])),
  tool_choice: opt(
    z.union(
      [
        mode,
        z.object({ allowed_tools: opt(z.object({ mode: opt(mode), tools: opt(z.array(z.string())) })) }),
      ],
      "expected auto, any, none, validated, or an object with allowed_tools",
    ),
  ),
  image_config: opt(anyObject),
})

export const requestSchema = z.object({
  model: opt(z.string()),
  input: z.union([z.string(), anyList, anyObject], "expected a string, an object or an array"),
  system_instruction: opt(z.string()),
  tools: opt(anyList),
  generation_config: opt(generationSchema),
  response_format: opt(z.union([z.array(anyObject), anyObject], "expected an object or an array of objects")),
  response_mime_type: opt(z.string()),
  response_modalities: opt(z.array(z.string())),
  safety_settings: opt(
    z.array(z.object({ type: z.string(), threshold: z.string(), method: opt(z.string()) })),
  ),
  service_tier: opt(z.string()),
  labels: opt(anyObject),
  /** `recall` replaces the name of one that we hold with what it holds. */
  cached_content: opt(z.union([z.string(), anyObject], "expected the name of a cached content")),
  previous_interaction_id: opt(z.string()),
  background: opt(z.boolean()),
  store: opt(z.boolean()),
  stream: opt(z.boolean()),
})

export type InteractionRequest = z.infer<typeof requestSchema>

export const functionSchema = z.object({
  type: z.string(),
  name: z.string().min(1),
  description: opt(z.string()),
  parameters: opt(anyObject),
})

export const textFormatSchema = z.object({ mime_type: opt(z.string()), schema: opt(anyObject) })

export const textSchema = z.object({ text: z.string() })

export const mediaSchema = z.object({
  type: z.enum(["image", "audio", "video", "document"], "expected text, image, audio, video or document"),
  data: opt(z.string()),
  uri: opt(z.string()),
  mime_type: opt(z.string()),
  resolution: opt(z.string()),
  processing: opt(
    z.union(
      [
        z.literal("static"),
        z.object({
          type: z.literal("static"),
          start_offset: opt(z.string()),
          end_offset: opt(z.string()),
          fps: opt(z.number()),
        }),
      ],
      "only static processing is supported",
    ),
  ),
})

export const thoughtSchema = z.object({ signature: opt(z.string()), summary: opt(z.array(anyObject)) })

export const callSchema = z.object({
  id: z.string().min(1),
  name: z.string().min(1),
  arguments: opt(anyObject),
  signature: opt(z.string()),
})

export const resultSchema = z.object({
  call_id: z.string().min(1),
  name: opt(z.string()),
  result: z.unknown(),
  is_error: opt(z.boolean()),
})
