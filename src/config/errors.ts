import * as z from "zod"
import { joinPath } from "../../adapters/util/validate.js"
import { nearestName } from "./suggest.js"

/** A fault that the user can mend. The command line prints its message without a stack. */
export class SetupError extends Error {}

/** `origin` is the file, flag or variable that holds the fault. */
export function configError(origin: string, key: string, reason: string): SetupError {
  return new SetupError([origin, key, reason].filter(Boolean).join(": "))
}

/** Where a list was written as a single string, the path in the message leaves out the index. */
function asWritten([key, ...rest]: PropertyKey[], value: unknown): PropertyKey[] {
  if (key === undefined || typeof value === "string") return []
  return [key, ...asWritten(rest, (value as Record<PropertyKey, unknown> | undefined)?.[key])]
}

/** The keys of the table at a path. Its schema may be wrapped: as optional, with a default, or behind another check. */
function keysAt(schema: z.core.$ZodType | undefined, path: PropertyKey[]): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault)
    return keysAt(schema.unwrap(), path)
  if (schema instanceof z.ZodPipe) return keysAt(schema.out, path)
  if (schema instanceof z.ZodArray) return keysAt(schema.element, path.slice(1))
  if (!(schema instanceof z.ZodObject)) return []
  return path.length === 0 ? Object.keys(schema.shape) : keysAt(schema.shape[String(path[0])], path.slice(1))
}

function nearestValue(issue: z.core.$ZodIssue | undefined): string {
  if (issue?.code !== "invalid_value" || typeof issue.input !== "string") return ""
  const nearest = nearestName(issue.input, issue.values.map(String))
  return nearest ? `; did you mean "${nearest}"?` : ""
}

export function checkConfig<Schema extends z.ZodObject>(
  schema: Schema,
  value: unknown,
  origin: string,
  key: string,
): z.infer<Schema> {
  const result = schema.safeParse(value, { reportInput: true })
  if (result.success) return result.data
  // A misspelt key also makes the right one missing. The misspelt one is the more useful to report.
  const { issues } = result.error
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0]
  if (issue?.code !== "unrecognized_keys") {
    const reason = issue?.message.replace(/^Invalid (input|option): /, "") ?? "invalid"
    throw configError(
      origin,
      joinPath(key, asWritten(issue?.path ?? [], value)),
      reason.replace(/.*received undefined$/, "is required") + nearestValue(issue),
    )
  }
  const [wrong = ""] = issue.keys
  const known = keysAt(schema, issue.path)
  const nearest = nearestName(wrong, known)
  const advice = nearest ? `; did you mean ${nearest}?` : `; the keys here are ${known.join(", ")}`
  throw configError(origin, joinPath(key, [...issue.path, wrong]), `unknown key${known.length ? advice : ""}`)
}
