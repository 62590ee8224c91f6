import type { JsonObject } from "../../adapters/util/json.js"
import { stringifyJson } from "../../adapters/util/json-numbers.js"

/** How many members of a long list are serialised by one call. */
const BATCH = 8

const encoder = new TextEncoder()
/** Holds the body that is being written. A body that outgrows it gets a buffer of its own. */
let scratch: Uint8Array | undefined

function* piecesOf(body: JsonObject): Iterable<string> {
  let opening = "{"
  for (const [key, value] of Object.entries(body)) {
    if (value === undefined) continue
    yield `${opening}${JSON.stringify(key)}:`
    opening = ","
    if (!isLongList(value)) {
      yield stringifyJson(value)
      continue
    }
    for (let at = 0; at < value.length; at += BATCH) {
      yield at === 0 ? "[" : ","
      yield stringifyJson(value.slice(at, at + BATCH)).slice(1, -1)
    }
    yield "]"
  }
  yield "}"
}

function isLongList(value: unknown): value is unknown[] {
  return Array.isArray(value) && value.length > BATCH
}

/**
 * `stringifyJson(body)`, as UTF-8 if the body has a long list. V8 maps fresh memory for every string of over 128 KB,
 * which costs as much as serialising it, so a long conversation never becomes one string.
 */
export function jsonBody(body: JsonObject): string | Uint8Array {
  if (!Object.values(body).some(isLongList)) return stringifyJson(body)
  scratch ??= new Uint8Array(4 * 1024 * 1024)
  let bytes = scratch
  let length = 0
  for (const piece of piecesOf(body)) {
    const needed = length + piece.length * 3
    if (needed > bytes.length) {
      const larger = new Uint8Array(needed * 2)
      larger.set(bytes.subarray(0, length))
      bytes = larger
    }
    length += encoder.encodeInto(piece, bytes.subarray(length)).written
  }
  return bytes.slice(0, length)
}
