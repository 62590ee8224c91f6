import * as z from "zod"
import { anyList, anyObject, integer, opt, stopSequences } from "../../util/validate.js"
import type { MODEL_FIELDS } from "../protocol.js"

const thinking = z.looseObject({ type: z.string(), budget_tokens: opt(integer) })

/** What model families put in `additionalModelRequestFields`, as far as we model it. */
const modelFieldsSchema = z.looseObject({
  top_k: opt(integer),
  thinking: opt(thinking),
  reasoning_config: opt(z.union([z.string(), thinking])),
  reasoning: opt(z.looseObject({ effort: opt(z.string()) })),
  reasoning_effort: opt(z.string()),
  reasoningConfig: opt(z.looseObject({ type: z.string(), maxReasoningEffort: opt(z.string()) })),
  output_config: opt(
    z.looseObject({ effort: opt(z.string()), format: opt(z.looseObject({ schema: anyObject })) }),
  ),
} satisfies Record<(typeof MODEL_FIELDS)[number], z.ZodType>)

const jsonSchema = z.object({ schema: z.string(), name: opt(z.string()), description: opt(z.string()) })

const toolChoice = z.union(
  [
    z.object({ auto: anyObject }),
    z.object({ any: anyObject }),
    z.object({ tool: z.object({ name: z.string() }) }),
  ],
  'expected an object with "auto", "any" or "tool"',
)

export const requestSchema = z.looseObject({
  messages: anyList.min(1, "must hold at least one message"),
  system: opt(anyList),
  inferenceConfig: opt(
    z.looseObject({
      maxTokens: opt(integer.min(1)),
      temperature: opt(z.number()),
      topP: opt(z.number().min(0).max(1)),
      stopSequences: opt(stopSequences),
    }),
  ),
  toolConfig: opt(z.object({ tools: anyList, toolChoice: opt(toolChoice) })),
  additionalModelRequestFields: opt(modelFieldsSchema),
  outputConfig: opt(
    z.looseObject({
      effort: opt(z.string()),
      textFormat: opt(z.looseObject({ structure: z.object({ jsonSchema }) })),
    }),
  ),
})

export const countSchema = z.object({ input: z.object({ converse: anyObject }) })

export const messageSchema = z.object({ role: z.enum(["user", "assistant", "system"]), content: anyList })

export const toolSchema = z.object({
  name: z.string().min(1),
  description: opt(z.string()),
  inputSchema: z.object({ json: anyObject }),
  strict: opt(z.boolean()),
})

export const blockSchemas = {
  text: z.string(),
  media: z.looseObject({
    format: opt(z.string()),
    name: opt(z.string()),
    source: z.looseObject({ bytes: opt(z.string()), text: opt(z.string()) }),
  }),
  reasoning: z.object({
    reasoningText: opt(z.object({ text: opt(z.string()), signature: opt(z.string()) })),
    redactedContent: opt(z.string()),
  }),
  toolUse: z.object({
    toolUseId: z.string(),
    name: z.string(),
    input: z.unknown().optional(),
    type: opt(z.string()),
  }),
  toolResult: z.object({
    toolUseId: z.string(),
    content: anyList,
    status: opt(z.enum(["success", "error"])),
    type: opt(z.string()),
  }),
}
