import type { JsonObject } from "../../adapters/util/json.js"
import type { UsageRow } from "./usage.js"

/** All that outlives a request: in files on Node, and in a Durable Object on the Worker. */
export interface Store {
  /** `undefined` if there is no such record, or it has expired. The store decides when that is. */
  get(key: string): Promise<unknown>
  put(key: string, record: JsonObject): Promise<void>
  delete(key: string): Promise<void>
  /** Counts a request against a key's minute and gives 0, or gives the milliseconds until there is room for one. */
  admit(key: string, perMinute: number): Promise<number>
  /** Adds to today's usage. */
  spend(row: UsageRow): Promise<void>
  /** One row for each key and model. A day is `YYYY-MM-DD`, in UTC. */
  usage(day: string): Promise<UsageRow[]>
}

/** Where a caller's stored response is filed. */
export function recordKey(caller: string, id: string): string {
  return JSON.stringify([caller, id])
}
