import * as z from "zod"
import { invalid, ProxyError } from "../internal/errors.js"
import { backgroundResourceOf } from "../jobs/background/background.js"
import { checkQuery } from "../paging.js"
import { resourceIdIn } from "../resources.js"
import type { Archive, Route, StoredRequest } from "../routes.js"
import { unixTime } from "../util/ids.js"
import type { JsonObject } from "../util/json.js"
import { opt, wholeNumber } from "../util/validate.js"
import type { ListedTurn } from "./turns.js"

// Dragoman's own routes, by which a key sees and deletes all that is held for it. No vendor lists its histories.

const USUAL_PAGE = 100
const listSchema = z.object({
  limit: opt(wholeNumber(1, 1000)),
  kind: opt(z.string()),
  after: opt(z.string()),
})

/** Resources come first, and then turns. A page's cursor is its last resource's id, or its last turn's time and id. */
const TURN_CURSOR = /^(\d+)\.(.+)$/

/** A job's requests, which are deleted with the job. */
const UNLISTED_KIND = "job-input"

function writeEntry({ id, kind, createdMs, expiresMs, bytes }: ListedTurn): JsonObject {
  return { id, kind, created_at: unixTime(createdMs), expires_at: unixTime(expiresMs), bytes }
}

async function list({ resources, turns }: Archive, wire: StoredRequest): Promise<JsonObject> {
  const { limit: size = USUAL_PAGE, kind, after: cursor } = checkQuery(listSchema, wire)
  const [, time, id] = TURN_CURSOR.exec(cursor ?? "") ?? []
  if (cursor && !id && !resourceIdIn(cursor)) throw invalid("after", "must be the `next` of an earlier page")
  const named = id ? [] : await resources.list({ kind, after: cursor, limit: size + 1 })
  const after = id ? { id, createdMs: Number(time) } : undefined
  const found = [...named, ...(await turns.list({ kind, after, limit: size + 1 - named.length }))]
  const last = found.length > size ? found[size - 1] : undefined
  const next = last && (size <= named.length ? last.id : `${last.createdMs}.${last.id}`)
  return {
    object: "list",
    data: found
      .slice(0, size)
      .filter((entry) => entry.kind !== UNLISTED_KIND)
      .map(writeEntry),
    has_more: Boolean(next),
    next: next ?? null,
  }
}

async function remove({ resources, turns }: Archive, _: StoredRequest, id: string): Promise<JsonObject> {
  const [turn] = await turns.find([id])
  if (turn) await turns.delete(id)
  // A background reply is both a turn and a resource.
  const wasResource = await resources.delete(backgroundResourceOf(id) ?? resourceIdIn(id) ?? "")
  if (!turn && !wasResource) throw new ProxyError("not-found", `Nothing is stored under the id '${id}'.`)
  return { id, deleted: true }
}

export const storedListRoutes: Route[] = [
  { method: "GET", path: "/stored", action: "stored", reply: list },
  { method: "DELETE", path: "/stored/:name", action: "stored", reply: remove },
]
