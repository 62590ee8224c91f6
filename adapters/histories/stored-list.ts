import { invalid, ProxyError } from "../internal/errors.js"
import { resourceIdIn } from "../resources.js"
import type { Archive, Route, StoredRequest } from "../routes.js"
import type { JsonObject } from "../util/json.js"
import { queryOf } from "../wire.js"
import type { ListedTurn } from "./turns.js"

// Dragoman's own routes, by which a key sees and deletes all that is held for it. No vendor lists its histories.

const PAGE = { usual: 100, most: 1000 }

/** Resources come first, and then turns. A page's cursor is its last resource's id, or its last turn's time and id. */
const TURN_CURSOR = /^(\d+)\.(.+)$/

/** It is part of a background response, and goes with that. */
const UNLISTED_KIND = "job-input"

function writeEntry({ id, kind, createdMs, expiresMs, bytes }: ListedTurn): JsonObject {
  const seconds = (ms: number): number => Math.floor(ms / 1000)
  return { id, kind, created_at: seconds(createdMs), expires_at: seconds(expiresMs), bytes }
}

async function list({ resources, turns }: Archive, wire: StoredRequest): Promise<JsonObject> {
  const query = queryOf(wire)
  const size = Number(query.get("limit") ?? PAGE.usual)
  if (!Number.isInteger(size) || size < 1 || size > PAGE.most)
    throw invalid("limit", `must be from 1 to ${PAGE.most}`)
  const kind = query.get("kind") || undefined
  const cursor = query.get("after") || undefined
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
  else if (!(await resources.delete(resourceIdIn(id) ?? "")))
    throw new ProxyError("not-found", `Nothing is stored under the id '${id}'.`)
  return { id, deleted: true }
}

export const storedListRoutes: Route[] = [
  { method: "GET", path: "/stored", action: "stored", reply: list },
  { method: "DELETE", path: "/stored/:name", action: "stored", reply: remove },
]
