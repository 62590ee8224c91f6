import { isObject, type JsonObject, tryParse } from "../../adapters/util/json.js"
import type { RecordStore } from "./store.js"

// An adapter keeps a response with its whole history: `{version: 1, input, response}`. Written as it is, a chain of
// responses would take room in the square of its length. So a response that continues a stored one is written in
// format 2, whose `input` holds only the items that follow its parent's.

/** Where a caller's response is filed. */
function responseKey(caller: string, id: string): string {
  return JSON.stringify([caller, id])
}

function inputOf(record: unknown): unknown[] {
  return isObject(record) && Array.isArray(record.input) ? record.input : []
}

/** The stored responses of one caller. */
export class StoredResponses {
  constructor(
    private readonly records: RecordStore,
    private readonly caller: string,
  ) {}

  /** The record as it was given to `put`, or `undefined` if there is none or it has expired. */
  async get(id: string): Promise<unknown> {
    const lineage = (await this.records.read(responseKey(this.caller, id))).map(tryParse)
    const [record] = lineage
    if (lineage.length <= 1) return record
    if (!isObject(record) || lineage.includes(undefined)) return undefined
    return { ...record, version: 1, input: lineage.reverse().flatMap(inputOf) }
  }

  async put(id: string, record: JsonObject): Promise<void> {
    const key = responseKey(this.caller, id)
    const previous = record.version === 1 && isObject(record.response) && record.response.previous_response_id
    if (typeof previous === "string") {
      const [input, shared] = [inputOf(record), inputOf(await this.get(previous))]
      const continues =
        shared.length > 0 && JSON.stringify(shared) === JSON.stringify(input.slice(0, shared.length))
      const rest = { ...record, version: 2, input: input.slice(shared.length) }
      if (
        continues &&
        (await this.records.write(key, JSON.stringify(rest), this.caller, responseKey(this.caller, previous)))
      )
        return
    }
    await this.records.write(key, JSON.stringify(record), this.caller)
  }

  delete(id: string): Promise<void> {
    return this.records.delete(responseKey(this.caller, id))
  }
}
