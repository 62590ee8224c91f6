import * as z from "zod"
import { invalid } from "../../../internal/errors.js"
import { checkQuery, writePage } from "../../../paging.js"
import type { JsonObject } from "../../../util/json.js"
import { opt, wholeNumber } from "../../../util/validate.js"
import type { WireRequest } from "../../../wire.js"
import { type Entry, liveItems } from "./conversations.js"
import { expandItem } from "./expand-items.js"

const USUAL_PAGE = 20
const listSchema = z.object({
  limit: opt(wholeNumber(1, 100)),
  order: opt(z.string()),
  after: opt(z.string()),
})

export function writeItemList(items: JsonObject[], hasMore = false): JsonObject {
  const page = writePage(items.map(expandItem), hasMore)
  return { object: "list", ...page, first_id: page.first_id ?? "", last_id: page.last_id ?? "" }
}

/** The page that a request asks for, of the items of a response or a conversation. */
export function writeItemPage(entries: Entry[], wire: WireRequest, owner: string): JsonObject {
  const { limit = USUAL_PAGE, order, after } = checkQuery(listSchema, wire)
  const ordered = order === "asc" ? entries : entries.toReversed()
  // A client that deletes items as it lists them goes on after one that is gone.
  const live = liveItems(ordered).find(({ id }) => id === after)
  const from = after ? ordered.indexOf(live ?? after) + 1 : 0
  if (after && from === 0) throw invalid("after", `is no item of this ${owner}`)
  const rest = liveItems(ordered.slice(from))
  return writeItemList(rest.slice(0, limit), rest.length > limit)
}
