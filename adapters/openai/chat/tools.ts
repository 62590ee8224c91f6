import * as z from "zod"
import { extraOf, type Protocol, withExtra } from "../../internal/extra.js"
import type { Tool, ToolChoice } from "../../internal/request.js"
import { readCacheHint, writeCacheHint } from "../../shared/cache-hint.js"
import type { Quirks } from "../../transform/quirks.js"
import type { JsonObject } from "../../util/json.js"
import { check, opt } from "../../util/validate.js"
import { CHAT } from "./protocol.js"
import { customToolSchema, functionSchema } from "./schema.js"

const toolSchema = z.looseObject({ type: opt(z.string()) })

export function parseFunction(value: unknown, path: string): Tool {
  const { name, description, parameters, strict } = check(functionSchema, value, path)
  return { type: "function", name, description, parameters, strict }
}

/** Ollama's tools have this shape too. */
export function parseTool(value: unknown, path: string, protocol: Protocol = CHAT): Tool {
  const wire = check(toolSchema, value, path)
  const { type = "function", function: declared, custom, cache_control, ...fields } = wire
  const cache = readCacheHint(cache_control)
  if (type === "function") {
    const { name, description, parameters, strict, ...unknown } = check(
      functionSchema,
      declared,
      `${path}.function`,
    )
    const extra = extraOf(protocol, fields, { nested: { function: unknown }, said: { cache_control } })
    return { type, name, description, parameters, strict, cache, extra }
  }
  if (type !== "custom") return { type: "native", protocol, name: type, value: wire }
  const { name, description, format } = check(customToolSchema, custom, `${path}.custom`)
  return { type, name, description, grammar: format?.grammar, cache, extra: extraOf(protocol, fields) }
}

export function writeTool(tool: Tool, quirks: Quirks, protocol: Protocol = CHAT): JsonObject {
  if (tool.type === "native") return tool.value
  const { name, description } = tool
  if (tool.type === "custom") {
    const format = tool.grammar && { type: "grammar", grammar: tool.grammar }
    return withExtra(protocol, { type: "custom", custom: { name, description, format } }, tool.extra)
  }
  const strict = protocol === CHAT && !quirks.rejects?.includes("strict") ? tool.strict : undefined
  const hint =
    quirks.cache_hints === "cache_control" ? writeCacheHint(tool.cache, "cache_control") : undefined
  // Ollama, and servers that put the schema in a template, need one even for a tool without arguments.
  const declared = {
    name,
    description,
    parameters: tool.parameters ?? { type: "object", properties: {} },
    strict,
  }
  return withExtra(protocol, { type: "function", function: declared, ...hint }, tool.extra)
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
    // Mistral's word for it.
    z.literal("any").transform(() => ({ type: "required" as const })),
    // Gemini's, which Copilot CLI sends for any model that has "gemini" in its name.
    z.literal("validated").transform(() => ({ type: "auto" as const })),
    reference.transform((name) => ({ type: "tool" as const, name })),
    z
      .object({ allowed_tools: z.object({ mode: z.enum(["auto", "required"]), tools: z.array(reference) }) })
      .transform(({ allowed_tools }) => ({ type: allowed_tools.mode, allowed: allowed_tools.tools })),
  ],
  'expected "none", "auto", "required" or an object that names a function',
)

export function writeToolChoice(choice: ToolChoice | undefined, tools: readonly Tool[]): unknown {
  const refer = (name: string): JsonObject => {
    const type = tools.find((tool) => tool.name === name)?.type === "custom" ? "custom" : "function"
    return { type, [type]: { name } }
  }
  if (choice?.type === "tool") return refer(choice.name)
  if (choice?.type === "none" || !choice?.allowed) return choice?.type
  return { type: "allowed_tools", allowed_tools: { mode: choice.type, tools: choice.allowed.map(refer) } }
}
