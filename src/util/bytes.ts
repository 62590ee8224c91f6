export { concat } from "../../adapters/util/concat-bytes.js"

/** Views of the bytes, each of this size but the last. */
export function split(bytes: Uint8Array, size: number): Uint8Array[] {
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
    bytes.subarray(at * size, (at + 1) * size),
  )
}
