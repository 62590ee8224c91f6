import * as z from "zod"
import { extraOf, type Protocol, unmodelled } from "../../../internal/extra.js"
import type { Tool } from "../../../internal/request.js"
import { spelling } from "../../../internal/spelling.js"
import { readCacheHint } from "../../../shared/cache-hint.js"
import { anyObject, check, opt } from "../../../util/validate.js"
import { CHAT } from "../protocol.js"
import { customToolSchema, functionSchema } from "./schema.js"

const toolSchema = z.object({
  type: opt(z.string()),
  function: z.unknown().optional(),
  custom: z.unknown().optional(),
  cache_control: z.unknown().optional(),
})

/** Parses a tool in Chat's shape, which Ollama uses too. */
export function parseTool(value: unknown, path: string, protocol: Protocol = CHAT): Tool {
  const { type = "function", function: declared, custom, cache_control } = check(toolSchema, value, path)
  const fields = unmodelled(value, toolSchema)
  const cache = readCacheHint(cache_control)
  if (type === "function") {
    const { name, description, parameters, strict } = check(functionSchema, declared, `${path}.function`)
    const extra = extraOf(protocol, fields, {
      nested: { function: unmodelled(declared, functionSchema) },
      spellings: { cache: spelling({ cache_control }, cache) },
    })
    return { type, name, description, parameters, strict, cache, extra }
  }
  if (type !== "custom") return { type: "native", protocol, name: type, value: check(anyObject, value, path) }
  const { name, description, format } = check(customToolSchema, custom, `${path}.custom`)
  return { type, name, description, grammar: format?.grammar, cache, extra: extraOf(protocol, fields) }
}
