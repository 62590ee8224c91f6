import * as z from "zod"

// What several tables have in common.

export const name = z.string().trim().min(1, "must not be empty")
export const count = z.int().positive()
export const variable = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable, not the key itself")
export const table = z.record(z.string(), z.unknown(), "expected a table")
export const url = z
  .url({ protocol: /^https?$/, error: "must be a URL that starts with http:// or https://" })
  .refine((value) => !/^[^/]*\/\/[^/]*@/.test(value), "must not hold a password; use api_key_env")

/** The longest that a timer can wait is about 24 days. */
export const seconds = z.number().positive().max(2_000_000)
export const retries = z.int().min(0).max(10)

/** A list may be written as its one member. */
export function listOf<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess((value) => (typeof value === "string" ? [value] : value), z.array(item))
}

export const FAILURES = [
  "unreachable",
  "timeout",
  "rate-limit",
  "server-error",
  "busy",
  "overflow",
  "lost-context",
] as const
export type Failure = (typeof FAILURES)[number]
/** The other two would send a user's code to the cloud on every long turn. */
export const USUAL_FAILURES: Failure[] = ["unreachable", "timeout", "rate-limit", "server-error"]

/** Dollars for a million tokens. */
const rate = z.number().min(0).max(1_000_000)
const price = z.strictObject({
  input: rate,
  cached_input: rate.optional(),
  cache_write: rate.optional(),
  output: rate,
})

export const anyModel = {
  price: price.optional(),
  aliases: z.array(name).default([]),
  context: count.optional(),
  fallback: listOf(name).optional(),
  fallback_on: listOf(z.enum(FAILURES)).optional(),
}
