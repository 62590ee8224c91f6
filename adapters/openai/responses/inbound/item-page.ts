import type { ResponseItemList } from "openai/resources/responses/input-items"
import { invalid } from "../../../internal/errors.js"
import type { JsonObject } from "../../../util/json.js"
import { type Extend, verbatim } from "../../../util/vendor-types.js"
import { queryOf, type WireRequest } from "../../../wire.js"
import { type Entry, liveItems } from "./conversations.js"
import { expandItem } from "./expand-items.js"

const PAGE = { usual: 20, most: 100 }

type ItemList = Extend<ResponseItemList, { data: JsonObject[] }>

export function writeItemList(items: JsonObject[], hasMore = false): ItemList {
  const data = items.map(expandItem)
  return {
    object: "list",
    data,
    first_id: verbatim(data[0]?.id ?? ""),
    last_id: verbatim(data.at(-1)?.id ?? ""),
    has_more: hasMore,
  }
}

/** The page that a request asks for, of the items of a response or a conversation. */
export function writeItemPage(entries: Entry[], wire: WireRequest, owner: string): ItemList {
  const query = queryOf(wire)
  const limit = Number(query.get("limit") ?? PAGE.usual)
  if (!Number.isInteger(limit) || limit < 1 || limit > PAGE.most)
    throw invalid("limit", `must be from 1 to ${PAGE.most}`)
  const ordered = query.get("order") === "asc" ? entries : entries.toReversed()
  const after = query.get("after")
  const live = liveItems(ordered).find(({ id }) => id === after)
  const from = after ? ordered.indexOf(live ?? after) + 1 : 0
  if (after && from === 0) throw invalid("after", `is no item of this ${owner}`)
  const rest = liveItems(ordered.slice(from))
  return writeItemList(rest.slice(0, limit), rest.length > limit)
}
