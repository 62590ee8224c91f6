import koffi from "koffi"
import type { Pointer, Struct } from "./structs.js"
import "./structs.js"

/** Sends the tensors whose names match a regular expression to another device than their layer's. */
export interface TensorOverride {
  pattern: string
  buft: Pointer<"ggml_backend_buffer_type">
}

/** Where a model's weights go. */
export interface Placement {
  /** How many of its last layers are on a GPU. The output counts as one. With 0, no GPU is used at all. */
  gpuLayers: number
  /** Each GPU's share of those layers. */
  split: number[]
  overrides: TensorOverride[]
}

export const ON_CPU: Placement = { gpuLayers: 0, split: [], overrides: [] }

/** The index of the GPU that has the last layers. */
export function lastGpu({ split }: Placement): number {
  return Math.max(0, split.findLastIndex(Boolean))
}

const OVERRIDE = koffi.struct("llama_model_tensor_buft_override", {
  pattern: "void *",
  buft: "ggml_backend_buffer_type *",
})

/** Copies values to native memory, followed by one of zeros, which ends llama.cpp's lists. It is never freed. */
export function nativeList(type: Parameters<typeof koffi.alloc>[0], values: readonly unknown[]): Pointer {
  const list: Pointer = koffi.alloc(type, values.length + 1)
  if (values.length > 0) koffi.encode(list, type, values, values.length)
  return list
}

/** llama.cpp copies a share for each of its 16 possible devices, however few there are. */
export function nativeSplit(split: readonly number[]): Pointer {
  return nativeList("float", [...split, ...Array(16).fill(0)])
}

export function readOverrides(list: Pointer): TensorOverride[] {
  const overrides: TensorOverride[] = []
  for (let offset = 0; ; offset += koffi.sizeof(OVERRIDE)) {
    const pattern: string | null = koffi.decode(list, offset, "const char *")
    if (pattern === null) return overrides
    overrides.push({ pattern, buft: koffi.decode(list, offset, OVERRIDE).buft })
  }
}

export function placementParams(placement: Placement): Partial<Struct<"llama_model_params">> {
  const { gpuLayers, split, overrides } = placement
  if (gpuLayers === 0) return { n_gpu_layers: 0, devices: nativeList("void *", []) }
  const withNativeText = ({ pattern, buft }: TensorOverride) => ({
    pattern: nativeList("uint8_t", [...Buffer.from(pattern)]),
    buft,
  })
  return {
    n_gpu_layers: gpuLayers,
    tensor_split: nativeSplit(split),
    tensor_buft_overrides: nativeList(OVERRIDE, overrides.map(withNativeText)),
  }
}
