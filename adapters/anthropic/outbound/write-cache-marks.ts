import type { Losses } from "../../internal/losses.js"
import type { CacheMark } from "../../shared/cache-hint.js"
import { omit } from "../../util/json.js"
import type { RequestBody } from "../types.js"

const MOST_MARKS = 4

const isMarked = (block: object): boolean => Boolean((block as CacheMark).cache_control)

/** Removes the earliest marks of a request that has too many. Each later mark covers what they did. */
export function limitCacheMarks(body: RequestBody, losses: Losses): RequestBody {
  const lists: object[][] = [
    body.tools ?? [],
    body.system ?? [],
    ...body.messages.map(({ content }) => content),
  ]
  let surplus = Number(isMarked(body)) - MOST_MARKS
  for (const list of lists) for (const block of list) if (isMarked(block)) surplus++
  if (surplus <= 0) return body
  losses.add("cache_control", "ignored", "cache-hint")
  for (const list of lists)
    for (const [at, block] of list.entries())
      if (isMarked(block) && surplus-- > 0) list[at] = omit(block, ["cache_control"])
  return body
}
