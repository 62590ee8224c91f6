import { createReadStream } from "node:fs"
import { buffer } from "node:stream/consumers"

/** Enough for the keys that identify a file. They come before its vocabulary, which can take megabytes. */
const HEADER_BYTES = 256 * 1024
/** The magic, the version and the number of tensors. */
const PREAMBLE_BYTES = 16
const [UINT32, STRING, ARRAY] = [4, 8, 9]
/** The size of each other type of value, by its number. */
const VALUE_BYTES = [1, 1, 2, 2, 4, 4, 4, 1, undefined, undefined, 8, 8, 8]

export type GgufKeys = Map<string, string | number | undefined>

export function readStart(path: string, length = HEADER_BYTES): Promise<Buffer> {
  return buffer(createReadStream(path, { end: length - 1 }))
}

/**
 * The metadata keys at the start of a GGUF file, with the values of those that are strings or counts. It stops
 * where the bytes end or make no sense. Judging the rest is left to llama.cpp.
 */
export function parseGgufKeys(bytes: Buffer): GgufKeys {
  const keys: GgufKeys = new Map()
  let at = PREAMBLE_BYTES
  function take(length: number): Buffer {
    if (!(at + length <= bytes.length)) throw new RangeError("past the end")
    at += length
    return bytes.subarray(at - length, at)
  }
  const readUint32 = (): number => take(4).readUInt32LE()
  const readCount = (): number => Number(take(8).readBigUInt64LE())
  const readString = (): string => take(readCount()).toString()
  function skip(type: number, count: number): void {
    if (type === STRING) for (let left = count; left > 0; left--) take(readCount())
    else take(count * (VALUE_BYTES[type] ?? Number.NaN))
  }
  try {
    for (let left = readCount(); left > 0; left--) {
      const [key, type] = [readString(), readUint32()]
      const value = type === STRING ? readString() : type === UINT32 ? readUint32() : undefined
      keys.set(key, value)
      if (type === ARRAY) skip(readUint32(), readCount())
      else if (value === undefined) skip(type, 1)
    }
  } catch (error) {
    if (!(error instanceof RangeError)) throw error
  }
  return keys
}

/** A count that belongs to the model's architecture, such as `expert_count`. It is 0 if the header has none. */
export function architectureCount(keys: GgufKeys, name: string): number {
  return Number(keys.get(`${keys.get("general.architecture")}.${name}`) ?? 0)
}
