import koffi from "koffi"
import type { Pointer } from "./structs.js"

/**
 * Shows a context's outputs as arrays, with no copy. V8 counts each new view as that much allocated memory, and would
 * collect all garbage after every few dozen rows of logits. So each address gets one view, which is used again.
 */
export class FloatViews {
  readonly #views = new Map<Pointer<"float">, Float32Array>()

  /** The result is valid for as long as that memory is. */
  at(address: Pointer<"float">, count: number): Float32Array {
    const known = this.#views.get(address)
    if (known && known.length >= count) return known.subarray(0, count)
    const view = new Float32Array(koffi.view(address, count * Float32Array.BYTES_PER_ELEMENT))
    this.#views.set(address, view)
    return view
  }
}
