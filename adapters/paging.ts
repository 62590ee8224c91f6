import * as z from "zod"
import { object } from "./gemini/inbound/schema.js"
import { resourceIdIn } from "./resources.js"
import { check, opt, wholeNumber } from "./util/validate.js"
import { queryOf, type WireRequest } from "./wire.js"

// What the routes that list things have in common.

/** A resource's id, behind any protocol's prefix. */
export const cursor = z.string().transform(resourceIdIn).pipe(z.string("is not an id from this list"))

/** A parameter with an empty value counts as absent. */
export function checkQuery<T>(schema: z.ZodType<T>, wire: WireRequest): T {
  return check(schema, Object.fromEntries([...queryOf(wire)].filter(([, value]) => value !== "")))
}

export type Page<Entry> = {
  data: Entry[]
  first_id: string | null
  last_id: string | null
  has_more: boolean
}

/** A page as OpenAI and Anthropic write it. */
export function writePage<Entry extends { id?: unknown }>(data: Entry[], hasMore: boolean): Page<Entry> {
  const idAt = (at: number): string | null => (data.length > 0 ? String(data.at(at)?.id) : null)
  return { data, first_id: idAt(0), last_id: idAt(-1), has_more: hasMore }
}

const geminiSchema = object({ pageSize: opt(wholeNumber(0)), pageToken: opt(cursor) })

/** Google takes a size of 0 for the usual one, and lowers one that is too large. */
export function geminiPageQuery(
  wire: WireRequest,
  sizes: { usual: number; most: number },
): { limit: number; after?: string } {
  const { pageSize, pageToken } = checkQuery(geminiSchema, wire)
  return { limit: Math.min(pageSize || sizes.usual, sizes.most), after: pageToken }
}
