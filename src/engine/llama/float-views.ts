import koffi from "koffi"
import type { Pointer } from "./structs.js"

/** Native memory as an array, with no copy. It is valid for as long as that memory is. */
export function floatsAt(address: Pointer<"float">, count: number): Float32Array {
  return new Float32Array(koffi.view(address, count * Float32Array.BYTES_PER_ELEMENT))
}

/**
 * Shows a context's outputs as arrays, with no copy. V8 counts each new view as that much allocated memory, and would
 * collect all garbage after every few dozen rows of logits. So each address gets one view, which is used again.
 */
export class FloatViews {
  readonly #views = new Map<Pointer<"float">, Float32Array>()

  /** No view is ever dropped, so this is only for a buffer that llama.cpp keeps from batch to batch. */
  at(address: Pointer<"float">, count: number): Float32Array {
    const known = this.#views.get(address)
    if (known && known.length >= count) return known.subarray(0, count)
    const view = floatsAt(address, count)
    this.#views.set(address, view)
    return view
  }
}
