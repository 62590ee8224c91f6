import { invalid } from "../../../adapters/internal/errors.js"
import type { InternalRequest } from "../../../adapters/internal/request.js"
import { stringifyJson } from "../../../adapters/util/json-numbers.js"
import { type Limits, MIB } from "../../config/schema.js"
import type { Stage } from "../stage.js"

/** Refuses a request that has more tools, more choices or a larger schema than `[limits]` allows. */
export function limits(configured: Limits): Stage {
  return (next) => (request, context) => {
    checkLimits(request, context.bodySize, configured)
    return next(request, context)
  }
}

/** `size` is the body's, in characters. No schema can be larger than its body, so those of a small body are not measured. */
export function checkLimits(
  { tools, settings, format }: InternalRequest,
  size: number,
  limits: Limits,
): void {
  if (tools.length > limits.tools) throw invalid("tools", `are more than ${limits.tools} (limits.tools)`)
  if ((settings.choices ?? 1) > limits.choices)
    throw invalid("n", `asks for more than ${limits.choices} answers (limits.choices)`)
  const most = limits.schema_mb * MIB
  if (size <= most) return
  const checkSchema = (param: string, schema: unknown): void => {
    if (stringifyJson(schema ?? {}).length > most)
      throw invalid(param, `has a schema of over ${limits.schema_mb} MiB (limits.schema_mb)`)
  }
  for (const [at, tool] of tools.entries())
    if (tool.type === "function") checkSchema(`tools[${at}]`, tool.parameters)
  if (format?.type === "schema") checkSchema("response_format", format.schema)
}
