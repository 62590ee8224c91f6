import type { ResponseItemList } from "openai/resources/responses/input-items"
import { invalid, ProxyError } from "../../../internal/errors.js"
import type { Archive, Route } from "../../../routes.js"
import type { JsonObject } from "../../../util/json.js"
import { type Extend, verbatim } from "../../../util/vendor-types.js"
import { queryOf, type WireRequest } from "../../../wire.js"
import { SSE_WITH_DONE } from "../../shared/inbound/write-stream.js"
import { owningResponse } from "./ids.js"
import { replayResponse } from "./replay-response.js"
import { findRecord, type StoredRecord } from "./stored-responses.js"

const PAGE = { usual: 20, most: 100 }

async function requireRecord(archive: Archive, id: string): Promise<StoredRecord> {
  const record = await findRecord(archive, id === owningResponse(id) ? id : undefined)
  if (record) return record
  throw new ProxyError("not-found", `Response with id '${id}' not found.`, { param: "response_id" })
}

function writePage(
  items: JsonObject[],
  query: URLSearchParams,
): Extend<ResponseItemList, { data: JsonObject[] }> {
  const limit = Number(query.get("limit") ?? PAGE.usual)
  if (!Number.isInteger(limit) || limit < 1 || limit > PAGE.most)
    throw invalid("limit", `must be from 1 to ${PAGE.most}`)
  const ordered = query.get("order") === "asc" ? items : items.toReversed()
  const from = ordered.findIndex(({ id }) => id === query.get("after")) + 1
  if (query.has("after") && from === 0) throw invalid("after", "is no item of this response")
  const data = ordered.slice(from, from + limit)
  return {
    object: "list",
    data,
    first_id: verbatim(data[0]?.id ?? ""),
    last_id: verbatim(data.at(-1)?.id ?? ""),
    has_more: from + limit < ordered.length,
  }
}

function writeStream(response: JsonObject, wire: WireRequest): string | undefined {
  const query = queryOf(wire)
  if (query.get("stream")?.toLowerCase() !== "true") return undefined
  const after = Number(query.get("starting_after") ?? -1)
  if (!Number.isInteger(after) || after < -1) throw invalid("starting_after", "must be a sequence number")
  const events = replayResponse(response).slice(after + 1)
  return (
    events.map((event) => SSE_WITH_DONE.event(JSON.stringify(event), event.type)).join("") + SSE_WITH_DONE.end
  )
}

export const storedRoutes: Route[] = [
  {
    method: "GET",
    path: "/v1/responses/:name",
    action: "stored",
    reply: async (archive, _, id) => (await requireRecord(archive, id)).response,
    stream: writeStream,
  },
  {
    method: "DELETE",
    path: "/v1/responses/:name",
    action: "stored",
    async reply(archive, _, id) {
      await requireRecord(archive, id)
      await archive.delete(id)
      return { id, object: "response.deleted", deleted: true }
    },
  },
  {
    method: "GET",
    path: "/v1/responses/:name/input_items",
    action: "stored",
    reply: async (archive, wire, id) => writePage((await requireRecord(archive, id)).input, queryOf(wire)),
  },
]
