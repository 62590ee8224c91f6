import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs"

// The importer's writer quantizes every value that it is given. A stand-in has billions, so it brings ready blocks.

/** A plain number is an unsigned 32-bit integer. */
export type Value = number | boolean | string | string[] | Int32Array | { float: number }

export const TENSOR_TYPES = {
  F32: { id: 0, blockValues: 1, blockBytes: 4 },
  Q8_0: { id: 8, blockValues: 32, blockBytes: 34 },
  Q4_K: { id: 12, blockValues: 256, blockBytes: 144 },
}

export interface Tensor {
  name: string
  /** The length of a row comes first. */
  dimensions: number[]
  type: keyof typeof TENSOR_TYPES
  /** Its bytes in order. A piece is written before the next is asked for, so pieces may share a buffer. */
  pieces(): Iterable<Uint8Array>
}

const [UINT32, INT32, FLOAT32, BOOL, STRING, ARRAY] = [4, 5, 6, 7, 8, 9]
/** The magic, the version and the number of tensors. */
const PREAMBLE_BYTES = 16
const ALIGNMENT = 32

export const bytesOf = (view: ArrayBufferView): Uint8Array =>
  new Uint8Array(view.buffer, view.byteOffset, view.byteLength)
const uint32 = (value: number): Uint8Array => bytesOf(Uint32Array.of(value))
const uint64 = (value: number): Uint8Array => bytesOf(BigUint64Array.of(BigInt(value)))
const paddingAfter = (length: number): Uint8Array => new Uint8Array(-length & (ALIGNMENT - 1))

export function byteLength({ dimensions, type }: Pick<Tensor, "dimensions" | "type">): number {
  const { blockValues, blockBytes } = TENSOR_TYPES[type]
  return (dimensions.reduce((product, size) => product * size) / blockValues) * blockBytes
}

function encodeString(text: string): Uint8Array {
  const bytes = Buffer.allocUnsafe(8 + Buffer.byteLength(text))
  bytes.writeBigUInt64LE(BigInt(bytes.write(text, 8)))
  return bytes
}

function encodeValue(value: Value): Uint8Array[] {
  if (typeof value === "number") return [uint32(UINT32), uint32(value)]
  if (typeof value === "boolean") return [uint32(BOOL), Uint8Array.of(Number(value))]
  if (typeof value === "string") return [uint32(STRING), encodeString(value)]
  if ("float" in value) return [uint32(FLOAT32), bytesOf(Float32Array.of(value.float))]
  const items = Array.isArray(value) ? Buffer.concat(value.map(encodeString)) : bytesOf(value)
  return [uint32(ARRAY), uint32(Array.isArray(value) ? STRING : INT32), uint64(value.length), items]
}

function encodeHeader(metadata: Record<string, Value>, tensors: Tensor[]): Uint8Array {
  const entries = Object.entries(metadata)
  const parts = [Buffer.from("GGUF"), uint32(3), uint64(tensors.length), uint64(entries.length)]
  for (const [key, value] of entries) parts.push(encodeString(key), ...encodeValue(value))
  let offset = 0
  for (const tensor of tensors) {
    const { name, dimensions, type } = tensor
    parts.push(encodeString(name), uint32(dimensions.length), ...dimensions.map(uint64))
    parts.push(uint32(TENSOR_TYPES[type].id), uint64(offset))
    offset += byteLength(tensor) + paddingAfter(byteLength(tensor)).length
  }
  const header = Buffer.concat(parts)
  return Buffer.concat([header, paddingAfter(header.length)])
}

export function writeBlocks(path: string, metadata: Record<string, Value>, tensors: Tensor[]): void {
  const file = openSync(path, "w")
  try {
    writeFileSync(file, encodeHeader(metadata, tensors))
    for (const tensor of tensors) {
      for (const piece of tensor.pieces()) writeFileSync(file, piece)
      writeFileSync(file, paddingAfter(byteLength(tensor)))
    }
  } finally {
    closeSync(file)
  }
}

/** All the metadata of a small file, such as one that holds only a vocabulary. */
export function readMetadata(path: string): Record<string, Value> {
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
  function readValue(type: number): Value {
    if (type === UINT32) return readUint32()
    if (type === FLOAT32) return { float: bytes.readFloatLE(take(4)) }
    if (type === BOOL) return bytes[take(1)] === 1
    if (type === STRING) return readString()
    const itemType = type === ARRAY && readUint32()
    if (itemType === STRING) return Array.from({ length: readCount() }, readString)
    if (itemType === INT32) return Int32Array.from({ length: readCount() }, readUint32)
    throw new Error(`${path} is not a GGUF file of a vocabulary`)
  }
  const entries = Array.from({ length: readCount() }, () => [readString(), readValue(readUint32())] as const)
  return Object.fromEntries(entries)
}
