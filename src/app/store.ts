import type { JsonObject } from "../../adapters/internal/json.js"

/** Records that outlive a request. The store decides when they expire. */
export interface Store {
  /** `undefined` if there is no such record, or it has expired. */
  get(key: string): Promise<unknown>
  put(key: string, record: JsonObject): Promise<void>
  delete(key: string): Promise<void>
}
