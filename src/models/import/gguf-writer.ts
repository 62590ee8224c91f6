import { open } from "node:fs/promises"
import { BLOCK, BLOCK_BYTES, quantizeQ8 } from "./quantize.js"

/** A plain number is written as an unsigned 32-bit integer. An `undefined` value is left out. */
export type MetadataValue =
  number | boolean | string | string[] | { float: number } | Int32Array | Float32Array | undefined

export type GgufMetadata = Record<string, MetadataValue>

export interface TargetTensor {
  name: string
  /** Rows first, as in PyTorch. GGUF lists them the other way round. */
  shape: number[]
  /** Keeps a matrix in full precision. Vectors always are. */
  exact?: boolean
  /** The values in order, in pieces of whole rows, so that no tensor need fit in memory. */
  pieces(): AsyncIterable<Float32Array> | Iterable<Float32Array>
}

/** A tensor as the file holds it. */
export interface EncodedTensor {
  name: string
  /** The length of a row comes first. */
  dimensions: number[]
  type: keyof typeof TENSOR_TYPES
  /** Its bytes in order. A piece is written before the next is asked for, so pieces may share a buffer. */
  pieces(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>
}

type OnProgress = (done: number, total: number) => void

export const VALUE_TYPE = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 }
export const TENSOR_TYPES = {
  F32: { id: 0, blockValues: 1, blockBytes: 4 },
  Q8_0: { id: 8, blockValues: BLOCK, blockBytes: BLOCK_BYTES },
  Q4_K: { id: 12, blockValues: 256, blockBytes: 144 },
}
const ALIGNMENT = 32

export const bytesOf = (view: ArrayBufferView): Uint8Array =>
  new Uint8Array(view.buffer, view.byteOffset, view.byteLength)
const uint32 = (value: number): Uint8Array => bytesOf(Uint32Array.of(value))
const uint64 = (value: number): Uint8Array => bytesOf(BigUint64Array.of(BigInt(value)))
const padding = (length: number): Uint8Array => new Uint8Array((ALIGNMENT - (length % ALIGNMENT)) % ALIGNMENT)

function string(text: string): Uint8Array {
  const bytes = Buffer.from(text)
  return Buffer.concat([uint64(bytes.length), bytes])
}

function typedValue(value: NonNullable<MetadataValue>): Uint8Array[] {
  if (typeof value === "number") return [uint32(VALUE_TYPE.uint32), uint32(value)]
  if (typeof value === "boolean") return [uint32(VALUE_TYPE.bool), Uint8Array.of(Number(value))]
  if (typeof value === "string") return [uint32(VALUE_TYPE.string), string(value)]
  if ("float" in value) return [uint32(VALUE_TYPE.float32), bytesOf(Float32Array.of(value.float))]
  const [type, items] = Array.isArray(value)
    ? [VALUE_TYPE.string, Buffer.concat(value.map(string))]
    : [value instanceof Int32Array ? VALUE_TYPE.int32 : VALUE_TYPE.float32, bytesOf(value)]
  return [uint32(VALUE_TYPE.array), uint32(type), uint64(value.length), items]
}

export function byteLength({ dimensions, type }: Pick<EncodedTensor, "dimensions" | "type">): number {
  const { blockValues, blockBytes } = TENSOR_TYPES[type]
  return (dimensions.reduce((product, size) => product * size, 1) / blockValues) * blockBytes
}

function header(metadata: GgufMetadata, tensors: readonly EncodedTensor[]): Uint8Array {
  const entries = Object.entries(metadata).flatMap(([key, value]) =>
    value === undefined ? [] : [[string(key), ...typedValue(value)]],
  )
  let offset = 0
  const infos = tensors.flatMap((tensor) => {
    const info = [
      string(tensor.name),
      uint32(tensor.dimensions.length),
      ...tensor.dimensions.map(uint64),
      uint32(TENSOR_TYPES[tensor.type].id),
      uint64(offset),
    ]
    offset += byteLength(tensor) + padding(byteLength(tensor)).length
    return info
  })
  const bytes = Buffer.concat([
    Buffer.from("GGUF"),
    uint32(3),
    uint64(tensors.length),
    uint64(entries.length),
    ...entries.flat(),
    ...infos,
  ])
  return Buffer.concat([bytes, padding(bytes.length)])
}

export async function writeEncodedGguf(
  path: string,
  metadata: GgufMetadata,
  tensors: readonly EncodedTensor[],
  onProgress?: OnProgress,
): Promise<void> {
  const total = tensors.reduce((sum, tensor) => sum + byteLength(tensor), 0)
  const file = await open(path, "w", 0o600)
  try {
    await file.appendFile(header(metadata, tensors))
    let done = 0
    for (const tensor of tensors) {
      for await (const bytes of tensor.pieces()) {
        await file.appendFile(bytes)
        done += bytes.length
        onProgress?.(done, total)
      }
      await file.appendFile(padding(byteLength(tensor)))
    }
    await file.sync()
  } finally {
    await file.close()
  }
}

function encode(tensor: TargetTensor): EncodedTensor {
  const { name, shape, exact } = tensor
  const isQuantized = !exact && shape.length === 2 && (shape[1] ?? 0) % BLOCK === 0
  return {
    name,
    dimensions: shape.toReversed(),
    type: isQuantized ? "Q8_0" : "F32",
    async *pieces() {
      for await (const values of tensor.pieces()) yield isQuantized ? quantizeQ8(values) : bytesOf(values)
    },
  }
}

/** Writes a GGUF file whose matrices are Q8_0. */
export function writeGguf(
  path: string,
  metadata: GgufMetadata,
  tensors: readonly TargetTensor[],
  onProgress?: OnProgress,
): Promise<void> {
  return writeEncodedGguf(path, metadata, tensors.map(encode), onProgress)
}
