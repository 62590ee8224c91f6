import type { PartialArg } from "@google/genai"
import type { JsonObject } from "../../util/json.js"

const STEP = /\.([^.[]+)|\[(\d{1,6})\]|\['([^']*)'\]|\["([^"]*)"\]/g

/** Adds one streamed piece of a call's arguments, which Vertex AI addresses by a JSON path. */
export function addPartialArg(args: JsonObject, piece: PartialArg): void {
  const steps = [...(piece.jsonPath ?? "").matchAll(STEP)].map(([, key, index, ...quoted]) =>
    index ? Number(index) : (key ?? quoted[0] ?? quoted[1] ?? ""),
  )
  let holder = args
  for (const [at, step] of steps.entries()) {
    const earlier = Object.hasOwn(holder, step) ? holder[step] : undefined
    const next = steps[at + 1]
    const leaf =
      piece.stringValue === undefined
        ? (piece.numberValue ?? piece.boolValue ?? null)
        : `${earlier ?? ""}${piece.stringValue}`
    const value = next === undefined ? leaf : (earlier ?? (typeof next === "number" ? [] : {}))
    // Plain assignment to a key named `__proto__` would change the object's prototype.
    Object.defineProperty(holder, step, { value, enumerable: true, writable: true, configurable: true })
    holder = value as JsonObject
  }
}
