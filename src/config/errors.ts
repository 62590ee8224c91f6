import type * as z from "zod"
import { isObject } from "../../adapters/util/json.js"
import { joinPath } from "../../adapters/util/validate.js"

/** A fault that the user can mend. The command line prints its message without a stack. */
export class SetupError extends Error {}

/** `origin` is the file, flag or variable that holds the fault. */
export function configError(origin: string, key: string, reason: string): SetupError {
  return new SetupError([origin, key, reason].filter(Boolean).join(": "))
}

/** A list that was written as its one member has no index to name. */
function asWritten(path: PropertyKey[], table: unknown): PropertyKey[] {
  return isObject(table) && typeof table[String(path[0])] === "string" ? path.slice(0, 1) : path
}

export function checkConfig<Schema extends z.ZodObject>(
  schema: Schema,
  value: unknown,
  origin: string,
  key: string,
): z.infer<Schema> {
  const result = schema.safeParse(value)
  if (result.success) return result.data
  // A misspelt key also makes the right one missing, and is the better thing to name.
  const { issues } = result.error
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0]
  if (issue?.code !== "unrecognized_keys") {
    const reason = issue?.message.replace(/^Invalid (input|option): /, "") ?? "invalid"
    throw configError(
      origin,
      joinPath(key, asWritten(issue?.path ?? [], value)),
      reason.replace(/.*received undefined$/, "is required"),
    )
  }
  const known = issue.path.length === 0 ? `; the keys here are ${Object.keys(schema.shape).join(", ")}` : ""
  throw configError(origin, joinPath(key, [...issue.path, ...issue.keys.slice(0, 1)]), `unknown key${known}`)
}
