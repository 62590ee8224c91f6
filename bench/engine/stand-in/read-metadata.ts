import { readFileSync } from "node:fs"
import { type GgufMetadata, type MetadataValue, VALUE_TYPE } from "../../../src/models/import/gguf-writer.js"

/** The magic, the version and the number of tensors. */
const PREAMBLE_BYTES = 16

/** All the metadata of a small file, such as one that holds only a vocabulary. */
export function readMetadata(path: string): GgufMetadata {
  const bytes = readFileSync(path)
  let at = PREAMBLE_BYTES
  /** Moves past the next `length` bytes, and gives their offset. */
  function take(length: number): number {
    at += length
    return at - length
  }
  const readUint32 = (): number => bytes.readUInt32LE(take(4))
  const readCount = (): number => Number(bytes.readBigUInt64LE(take(8)))
  const readString = (): string => bytes.toString("utf8", take(readCount()), at)
  function readValue(type: number): MetadataValue {
    if (type === VALUE_TYPE.uint32) return readUint32()
    if (type === VALUE_TYPE.float32) return { float: bytes.readFloatLE(take(4)) }
    if (type === VALUE_TYPE.bool) return bytes[take(1)] === 1
    if (type === VALUE_TYPE.string) return readString()
    const itemType = type === VALUE_TYPE.array && readUint32()
    if (itemType === VALUE_TYPE.string) return Array.from({ length: readCount() }, readString)
    if (itemType === VALUE_TYPE.int32) return Int32Array.from({ length: readCount() }, readUint32)
    throw new Error(`${path} is not a GGUF file of a vocabulary`)
  }
  const entries = Array.from({ length: readCount() }, () => [readString(), readValue(readUint32())] as const)
  return Object.fromEntries(entries)
}
