import * as z from "zod"
import { MAX_CHOICES } from "../../stream/reply-writer.js"
import { asList, isObject } from "../../util/json.js"
import { anyObject, integer, opt, stopSequences } from "../../util/validate.js"

// Google's APIs take every field in snake_case too, and a single value where a list belongs.

export function camelKeys(value: unknown): unknown {
  if (!isObject(value) || !Object.keys(value).some((key) => key.includes("_"))) return value
  return Object.fromEntries(
    Object.entries(value).map(([key, member]) => [
      key.replace(/_([a-z])/g, (_, letter) => letter.toUpperCase()),
      member,
    ]),
  )
}

export function object<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.infer<ReturnType<typeof z.looseObject<Shape>>>> {
  return z.preprocess(camelKeys, z.looseObject(shape))
}

export function list<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.preprocess(asList, z.array(item))
}

export const partSchema = object({
  text: opt(z.string()),
  thought: opt(z.boolean()),
  thoughtSignature: opt(z.string()),
  inlineData: opt(object({ mimeType: z.string(), data: z.string(), displayName: opt(z.string()) })),
  fileData: opt(object({ fileUri: z.string(), mimeType: opt(z.string()), displayName: opt(z.string()) })),
  functionCall: opt(object({ id: opt(z.string()), name: z.string(), args: opt(anyObject) })),
  functionResponse: opt(
    object({
      id: opt(z.string()),
      name: opt(z.string()),
      response: z.unknown().optional(),
      parts: opt(list(z.unknown())),
    }),
  ),
})

export const contentSchema = z.preprocess(
  (value) => (typeof value === "string" ? { parts: [{ text: value }] } : value),
  object({
    role: opt(z.enum(["user", "model", "assistant", "function", "tool", "system", ""])),
    parts: opt(list(z.unknown())),
  }),
)

export const declarationSchema = object({
  name: z.string().min(1),
  description: opt(z.string()),
  parameters: opt(anyObject),
  parametersJsonSchema: opt(anyObject),
})

export const generationFields = {
  maxOutputTokens: opt(integer),
  temperature: opt(z.number()),
  topP: opt(z.number().min(0).max(1)),
  topK: opt(z.number().transform(Math.round)),
  seed: opt(integer),
  presencePenalty: opt(z.number()),
  frequencyPenalty: opt(z.number()),
  stopSequences: opt(stopSequences),
  candidateCount: opt(integer.min(1).max(MAX_CHOICES)),
  responseLogprobs: opt(z.boolean()),
  logprobs: opt(integer.min(0)),
  responseMimeType: opt(z.string()),
  responseSchema: opt(anyObject),
  responseJsonSchema: opt(anyObject),
  thinkingConfig: opt(
    object({
      includeThoughts: opt(z.boolean()),
      thinkingBudget: opt(integer),
      thinkingLevel: opt(z.string()),
    }),
  ),
}

export const requestSchema = object({
  contents: list(z.unknown()).refine((contents) => contents.length > 0, "must hold at least one message"),
  systemInstruction: opt(contentSchema),
  tools: opt(list(object({ functionDeclarations: opt(list(z.unknown())) }))),
  toolConfig: opt(
    object({
      functionCallingConfig: opt(
        object({ mode: opt(z.string()), allowedFunctionNames: opt(list(z.string())) }),
      ),
    }),
  ),
  generationConfig: opt(object(generationFields)),
})

export type GeminiRequest = z.infer<typeof requestSchema>
