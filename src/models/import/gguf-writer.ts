import { open } from "node:fs/promises"
import { BLOCK, BLOCK_BYTES, quantizeQ8 } from "./quantize.js"

/** A plain number is written as an unsigned 32-bit integer. An `undefined` value is left out. */
export type MetadataValue =
  number | boolean | string | string[] | { float: number } | Int32Array | Float32Array | undefined

export type Metadata = Record<string, MetadataValue>

export interface TargetTensor {
  name: string
  /** Rows first, as in PyTorch. GGUF lists them the other way round. */
  shape: number[]
  /** Keeps a matrix in full precision. Vectors always are. */
  exact?: boolean
  /** The values in order, in pieces of whole rows, so that no tensor need fit in memory. */
  pieces(): AsyncIterable<Float32Array> | Iterable<Float32Array>
}

const VALUE_TYPE = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 }
const TENSOR_TYPE = { f32: 0, q8_0: 8 }
const ALIGNMENT = 32

const bytesOf = (view: ArrayBufferView): Uint8Array =>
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

function isQuantized({ shape, exact }: TargetTensor): boolean {
  return !exact && shape.length === 2 && (shape[1] ?? 0) % BLOCK === 0
}

function byteLength(tensor: TargetTensor): number {
  const count = tensor.shape.reduce((product, size) => product * size, 1)
  return isQuantized(tensor) ? (count / BLOCK) * BLOCK_BYTES : count * 4
}

function header(metadata: Metadata, tensors: readonly TargetTensor[]): Uint8Array {
  const entries = Object.entries(metadata).flatMap(([key, value]) =>
    value === undefined ? [] : [[string(key), ...typedValue(value)]],
  )
  let offset = 0
  const infos = tensors.flatMap((tensor) => {
    const type = isQuantized(tensor) ? TENSOR_TYPE.q8_0 : TENSOR_TYPE.f32
    const info = [
      string(tensor.name),
      uint32(tensor.shape.length),
      ...tensor.shape.toReversed().map(uint64),
      uint32(type),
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

/** Writes a GGUF file whose matrices are Q8_0. */
export async function writeGguf(
  path: string,
  metadata: Metadata,
  tensors: readonly TargetTensor[],
  onProgress?: (done: number, total: number) => void,
): Promise<void> {
  const total = tensors.reduce((sum, tensor) => sum + byteLength(tensor), 0)
  const file = await open(path, "w", 0o600)
  try {
    await file.appendFile(header(metadata, tensors))
    let done = 0
    for (const tensor of tensors) {
      for await (const values of tensor.pieces()) {
        const bytes = isQuantized(tensor) ? quantizeQ8(values) : bytesOf(values)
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
