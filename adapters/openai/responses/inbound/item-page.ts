import type { ResponseItemList } from "openai/resources/responses/input-items"
import { invalid } from "../../../internal/errors.js"
import type { JsonObject } from "../../../util/json.js"
import { type Extend, verbatim } from "../../../util/vendor-types.js"
import { queryOf, type WireRequest } from "../../../wire.js"

const PAGE = { usual: 20, most: 100 }

type ItemList = Extend<ResponseItemList, { data: JsonObject[] }>

export function writeItemList(data: JsonObject[], hasMore = false): ItemList {
  return {
    object: "list",
    data,
    first_id: verbatim(data[0]?.id ?? ""),
    last_id: verbatim(data.at(-1)?.id ?? ""),
    has_more: hasMore,
  }
}

/** The page that a request asks for, of the items of a response or a conversation. */
export function writeItemPage(items: JsonObject[], wire: WireRequest, owner: string): ItemList {
  const query = queryOf(wire)
  const limit = Number(query.get("limit") ?? PAGE.usual)
  if (!Number.isInteger(limit) || limit < 1 || limit > PAGE.most)
    throw invalid("limit", `must be from 1 to ${PAGE.most}`)
  const ordered = query.get("order") === "asc" ? items : items.toReversed()
  const from = ordered.findIndex(({ id }) => id === query.get("after")) + 1
  if (query.has("after") && from === 0) throw invalid("after", `is no item of this ${owner}`)
  return writeItemList(ordered.slice(from, from + limit), from + limit < ordered.length)
}
