import * as z from "zod"
import { invalid } from "../internal/errors.js"
import { isObject, type JsonObject } from "./json.js"

/** An optional field. Clients also write null for one that they do not set. */
export function opt<T>(schema: z.ZodType<T>): z.ZodOptional<z.ZodType<T | undefined>> {
  // `overwrite` costs less than `transform`, but does not change the type, which still includes null.
  const nullAsUndefined = schema.nullish().overwrite((value) => value ?? undefined)
  return nullAsUndefined as z.ZodType as z.ZodOptional<z.ZodType<T | undefined>>
}

/** Any JSON object, passed on untouched. */
export const anyObject = z.custom<JsonObject>(isObject, "expected an object")

export const anyList = z.array(z.unknown())

export const integer = z.number().refine(Number.isInteger, "expected an integer")

/** For a query, a header or a form, which have every number as text. */
export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): z.ZodType<number> {
  return z.coerce.number().int().min(least).max(most)
}

export const stringOrList = z.union([z.string(), anyList], "expected a string or an array")

export const stopSequences = z
  .union([z.string(), z.array(z.string().nullable())], "expected a string or an array of strings")
  .transform((stop) => [stop].flat().filter((text): text is string => Boolean(text)))
  .transform((stop) => (stop.length > 0 ? stop : undefined))

const tokens = z.array(integer).min(1)

/** A text, a list of token ids, or a list of either. The result is always a list of either. */
export const textsOrTokens = z.union(
  [z.union([z.string(), tokens]).transform((one) => [one]), z.array(z.union([z.string(), tokens])).min(1)],
  "expected a text, a list of token ids, or a list of either",
)

export const typedObject = z.looseObject({ type: z.string() })

export function joinPath(base: string, keys: readonly PropertyKey[]): string {
  const path = keys.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("")
  return (base + path).replace(/^\./, "")
}

/** Each schema as generated code, which is several times quicker. It is made on first use, to keep start-up short. */
const compiled = new WeakMap<z.ZodType, z.ZodType>()

function compiledOf<T>(schema: z.ZodType<T>): z.ZodType<T> {
  const known = compiled.get(schema) as z.ZodType<T> | undefined
  if (known) return known
  // `jitless` is set where generating code is forbidden, as on the inspector's page.
  const made = z.config().jitless ? schema : z.compile(schema)
  compiled.set(schema, made)
  return made
}

/**
 * Checks one piece of a request, and names the field at fault. Pieces are checked one by one, because a union
 * of every kind of block could only report that none of them matches.
 */
export function check<T>(schema: z.ZodType<T>, value: unknown, path = ""): T {
  const result = compiledOf(schema).safeParse(value)
  if (result.success) return result.data
  const issue = result.error.issues[0]
  const reason = issue?.message.replace(/^Invalid (input|option): /, "") ?? "invalid"
  throw invalid(
    joinPath(path, issue?.path ?? []) || "body",
    reason.replace(/^(expected .*), received undefined$/, "is required ($1)"),
  )
}

/**
 * `check` for a piece that may be missing. Calling `opt` for each request would cost more than the check
 * itself.
 */
export function checkOptional<T>(schema: z.ZodType<T>, value: unknown, path: string): T | undefined {
  return value == null ? undefined : check(schema, value, path)
}
