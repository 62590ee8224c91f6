import { isObject, type JsonObject, tryParse } from "../../adapters/util/json.js"
import type { RecordStore } from "./store.js"

// An adapter gives a response with its whole history: `{version: 1, input, response}`. Stored like that, a chain of
// responses would take room in the square of its length. So a response that continues a stored one has format 2:
// its `input` holds only the items that follow its parent's, and `start` says how many come before them.

function inputOf(record: unknown): unknown[] {
  return isObject(record) && Array.isArray(record.input) ? record.input : []
}

/** How many of the items at the start of `input` the parent and its ancestors hold. */
function inheritedFrom(parent: unknown, input: unknown[]): number {
  const start = isObject(parent) && (parent.version === 1 ? 0 : parent.start)
  if (typeof start !== "number") return 0
  const end = start + inputOf(parent).length
  return JSON.stringify(inputOf(parent)) === JSON.stringify(input.slice(start, end)) ? end : 0
}

/** The stored responses of one caller. */
export class StoredResponses {
  constructor(
    private readonly records: RecordStore,
    private readonly caller: string,
  ) {}

  /** The record as it was given to `put`, or `undefined` if there is none or it has expired. */
  async get(id: string): Promise<unknown> {
    const lineage = (await this.records.read(this.#recordKey(id))).map(tryParse)
    const [record] = lineage
    if (!isObject(record) || lineage.includes(undefined)) return undefined
    return { version: 1, input: lineage.reverse().flatMap(inputOf), response: record.response }
  }

  async put(id: string, record: JsonObject): Promise<void> {
    const key = this.#recordKey(id)
    const previous = isObject(record.response) && record.response.previous_response_id
    if (typeof previous === "string") {
      const parentKey = this.#recordKey(previous)
      const [parentText = ""] = await this.records.read(parentKey, { ancestors: false })
      const start = inheritedFrom(tryParse(parentText), inputOf(record))
      const own = { version: 2, start, input: inputOf(record).slice(start), response: record.response }
      if (start > 0 && (await this.records.write(key, JSON.stringify(own), this.caller, parentKey))) return
    }
    await this.records.write(key, JSON.stringify(record), this.caller)
  }

  delete(id: string): Promise<void> {
    return this.records.delete(this.#recordKey(id))
  }

  #recordKey(id: string): string {
    return JSON.stringify([this.caller, id])
  }
}
