import * as z from "zod"
import { extraOf, type Protocol } from "../../../internal/extra.js"
import type { Tool } from "../../../internal/request.js"
import { readCacheHint } from "../../../shared/cache-hint.js"
import { check, opt } from "../../../util/validate.js"
import { CHAT } from "../protocol.js"
import { customToolSchema, functionSchema } from "./schema.js"

const toolSchema = z.looseObject({ type: opt(z.string()) })

/** Parses a tool in Chat's shape, which Ollama uses too. */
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
