import { bounded, CUT, TEXT_LIMIT } from "./cut.js"

/** A string, or its UTF-8. */
export type TextOrBytes = string | Uint8Array

const CAPACITY = 24_000_000
/** A shorter text stays a string. */
const SHORTEST_COPIED = 512
/** What a kept text takes besides its characters. */
const OVERHEAD = 64

const encoder = new TextEncoder()
const decoder = new TextDecoder("utf-8", { ignoreBOM: true })
const CUT_BYTES = encoder.encode(CUT)

export function readText(text: TextOrBytes): string {
  return bounded(typeof text === "string" ? text : decoder.decode(text))
}

/**
 * A circular buffer for the bodies of requests. Kept as strings, they would all reach the old generation of the
 * heap, and collecting them there would add a tenth to the cost of a large request.
 */
export class TextRing {
  /** The bytes used so far, over all turns of the ring. */
  position = 0
  #bytes?: Uint8Array

  /** Whether what was kept from this position on is still intact. */
  holds(position: number): boolean {
    return this.position - position <= CAPACITY
  }

  /** Counts memory that is held elsewhere towards the ring's capacity. */
  skip(bytes: number): void {
    this.position += bytes + OVERHEAD
  }

  /** The result may be a view of the ring, and so is valid only while the ring `holds` its position. */
  keep(text: TextOrBytes): TextOrBytes {
    if (typeof text === "string" && text.length < SHORTEST_COPIED) {
      this.skip(text.length)
      return text
    }
    const room = Math.min(typeof text === "string" ? text.length * 3 : text.length, TEXT_LIMIT)
    const left = CAPACITY - (this.position % CAPACITY)
    if (left < room + CUT_BYTES.length) this.position += left
    const start = this.position % CAPACITY
    this.#bytes ??= new Uint8Array(CAPACITY)
    const { read, written } = copy(text, this.#bytes.subarray(start, start + room))
    let length = written
    if (read < text.length) {
      this.#bytes.set(CUT_BYTES, start + length)
      length += CUT_BYTES.length
    }
    this.skip(length)
    return this.#bytes.subarray(start, start + length)
  }
}

function copy(text: TextOrBytes, target: Uint8Array): { read: number; written: number } {
  if (typeof text === "string") return encoder.encodeInto(text, target)
  target.set(text.subarray(0, target.length))
  return { read: target.length, written: target.length }
}
