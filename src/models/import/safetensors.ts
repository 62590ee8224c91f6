import { type FileHandle, open, readdir } from "node:fs/promises"
import { join } from "node:path"
import * as z from "zod"
import { isObject, lookup, tryParse } from "../../../adapters/util/json.js"
import { SetupError } from "../../config/errors.js"
import { halfToFloat } from "./quantize.js"

export interface SourceTensor {
  shape: number[]
  /** Reads `count` values, from the `first`. */
  read(first: number, count: number): Promise<Float32Array>
}

const HEADER_LIMIT = 100 * 1024 * 1024

const entrySchema = z.object({
  dtype: z.string(),
  shape: z.array(z.int().min(0)),
  data_offsets: z.tuple([z.int().min(0), z.int().min(0)]),
})

const DTYPES: Record<string, { bytes: number; widen(raw: ArrayBuffer): Float32Array }> = {
  F32: { bytes: 4, widen: (raw) => new Float32Array(raw) },
  F16: { bytes: 2, widen: (raw) => widenHalves(new Uint16Array(raw)) },
  BF16: { bytes: 2, widen: (raw) => widenBrainFloats(new Uint16Array(raw)) },
}

function widenHalves(halves: Uint16Array): Float32Array {
  const floats = new Float32Array(halves.length)
  for (let at = 0; at < halves.length; at++) floats[at] = halfToFloat(halves[at] as number)
  return floats
}

/** A bfloat16 is the upper half of a float32. */
function widenBrainFloats(halves: Uint16Array): Float32Array {
  const bits = new Uint32Array(halves.length)
  for (let at = 0; at < halves.length; at++) bits[at] = (halves[at] as number) << 16
  return new Float32Array(bits.buffer)
}

async function readBytes(file: FileHandle, position: number, length: number): Promise<ArrayBuffer> {
  const bytes = new Uint8Array(length)
  await file.read(bytes, 0, length, position)
  return bytes.buffer
}

async function indexFile(path: string, file: FileHandle, tensors: Map<string, SourceTensor>): Promise<void> {
  const { size } = await file.stat()
  const headerLength = Number(new DataView(await readBytes(file, 0, 8)).getBigUint64(0, true))
  const header =
    headerLength < Math.min(size, HEADER_LIMIT) &&
    tryParse(new TextDecoder().decode(await readBytes(file, 8, headerLength)))
  if (!isObject(header))
    throw new SetupError(`${path} is not a safetensors file (a clone without Git LFS holds only pointers)`)
  for (const [name, value] of Object.entries(header)) {
    const entry = entrySchema.safeParse(value).data
    if (!entry) continue
    const [start, end] = entry.data_offsets
    if (8 + headerLength + end > size)
      throw new SetupError(`${path} is cut short: it ends inside the tensor ${name}`)
    const dtype = lookup(DTYPES, entry.dtype)
    if (dtype && entry.shape.reduce((bytes, length) => bytes * length, dtype.bytes) !== end - start)
      throw new SetupError(`${path} is damaged: the tensor ${name} does not have the size of its shape`)
    tensors.set(name, {
      shape: entry.shape,
      async read(first, count) {
        if (!dtype)
          throw new SetupError(
            `${path}: the tensor ${name} is ${entry.dtype}; only F32, F16 and BF16 can be imported`,
          )
        return dtype.widen(
          await readBytes(file, 8 + headerLength + start + first * dtype.bytes, count * dtype.bytes),
        )
      },
    })
  }
}

/** The weights in Transformers' naming. A repository may hold other copies of them beside these. */
export function isWeightsFile(name: string): boolean {
  return /^model(-\d+-of-\d+)?\.safetensors$/.test(name)
}

/** Calls `use` with a folder's tensors by name, then closes the files. A tensor is read only on demand. */
export async function withTensors<Result>(
  folder: string,
  use: (tensors: Map<string, SourceTensor>) => Promise<Result>,
): Promise<Result> {
  const tensors = new Map<string, SourceTensor>()
  const files: FileHandle[] = []
  try {
    for (const name of (await readdir(folder)).filter(isWeightsFile)) {
      const file = await open(join(folder, name))
      files.push(file)
      await indexFile(join(folder, name), file, tensors)
    }
    return await use(tensors)
  } finally {
    await Promise.all(files.map((file) => file.close()))
  }
}
