import * as z from "zod"
import type { Tool, ToolChoice } from "../../../internal/request.js"
import { check } from "../../../util/validate.js"
import { functionSchema } from "../../shared/inbound/schema.js"

export function parseFunction(value: unknown, path: string): Tool {
  const { name, description, parameters, strict } = check(functionSchema, value, path)
  return { type: "function", name, description, parameters, strict }
}

const named = z.object({ name: z.string() })
const reference = z.union([
  z.object({ function: named }).transform((choice) => choice.function.name),
  z.object({ custom: named }).transform((choice) => choice.custom.name),
  named.transform(({ name }) => name),
])

export const toolChoiceSchema: z.ZodType<ToolChoice> = z.union(
  [
    z.enum(["none", "auto", "required"]).transform((type) => ({ type })),
    // Mistral's name for "required".
    z.literal("any").transform(() => ({ type: "required" as const })),
    // Gemini's name for "auto". Copilot CLI sends it for any model that has "gemini" in its name.
    z.literal("validated").transform(() => ({ type: "auto" as const })),
    reference.transform((name) => ({ type: "tool" as const, name })),
    z
      .object({ allowed_tools: z.object({ mode: z.enum(["auto", "required"]), tools: z.array(reference) }) })
      .transform(({ allowed_tools }) => ({ type: allowed_tools.mode, allowed: allowed_tools.tools })),
  ],
  'expected "none", "auto", "required" or an object that names a function',
)
