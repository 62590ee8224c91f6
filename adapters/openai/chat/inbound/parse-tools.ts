import * as z from "zod"
import { parseTool as parseAnthropicTool } from "../../../anthropic/inbound/parse-tools.js"
import type { Tool, ToolChoice } from "../../../internal/request.js"
import { isObject } from "../../../util/json.js"
import { check } from "../../../util/validate.js"
import { parseTool as parseResponsesTool } from "../../responses/inbound/parse-tools.js"
import { parseTool } from "../../shared/inbound/parse-tool.js"
import { functionSchema } from "../../shared/inbound/schema.js"

export function parseFunction(value: unknown, path: string): Tool {
  const { name, description, parameters, strict } = check(functionSchema, value, path)
  return { type: "function", name, description, parameters, strict }
}

/** Cursor sends tools in the shapes of Anthropic and of Responses here too. Both have the name at the top. */
export function parseChatTool(value: unknown, path: string): Tool[] {
  if (!isObject(value) || !value.name || value.function || value.custom) return [parseTool(value, path)]
  if (value.input_schema) return [parseAnthropicTool(value, path)]
  const type = value.type ?? "function"
  const flat = type === "function" || type === "custom"
  return flat ? parseResponsesTool({ ...value, type }, path) : [parseTool(value, path)]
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
    // Anthropic's form.
    z
      .object({ type: z.enum(["none", "auto", "any"]) })
      .transform(({ type }) => ({ type: type === "any" ? ("required" as const) : type })),
    z
      .object({ allowed_tools: z.object({ mode: z.enum(["auto", "required"]), tools: z.array(reference) }) })
      .transform(({ allowed_tools }) => ({ type: allowed_tools.mode, allowed: allowed_tools.tools })),
  ],
  'expected "none", "auto", "required" or an object that names a function',
)
