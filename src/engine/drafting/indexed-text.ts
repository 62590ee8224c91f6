interface KeyShape {
  /** How many characters a key has. */
  length: number
  /** Only every `stride`th position is indexed. A search tries each offset, so it still finds every long match. */
  stride: number
  /** How many characters at the end of the initial text are indexed. All text that is appended later is indexed too. */
  reach: number
}

/**
 * A match of 11 characters (8 + 4 - 1) is found anywhere. Shorter matches are useful only when recent, so their keys
 * cover only the end of a long prompt, which keeps the index quick to build.
 */
const KEY_SHAPES: KeyShape[] = [
  { length: 8, stride: 4, reach: Number.POSITIVE_INFINITY },
  { length: 3, stride: 1, reach: 24_000 },
  { length: 1, stride: 1, reach: 2000 },
]

const SLOT_BITS = 15
/** These two limits bound the time of a search in repetitive text. */
const MAX_PLACES_OF_KEY = 12
export const MAX_COMPARED = 64

/** A hash table from each key of one shape to the places where it ends, the latest first. */
class KeyIndex {
  /** The latest entry in each hash slot. Entries are numbered from 1, in the order of their places in the text. */
  readonly #latest = new Int32Array(1 << SLOT_BITS)
  /** For each entry, the one before it in its slot. */
  #earlier = new Int32Array(0)
  #entries = 0
  readonly #firstPlace: number

  constructor(
    private readonly shape: KeyShape,
    textLength: number,
  ) {
    this.#firstPlace = Math.max(shape.length, textLength - shape.reach)
  }

  /** Indexes the text that was appended since the last call. */
  extend({ codes, length }: IndexedText): void {
    const entries = Math.ceil((length - this.#firstPlace) / this.shape.stride)
    if (entries >= this.#earlier.length) {
      const grown = new Int32Array(withSpareCapacity(entries))
      grown.set(this.#earlier)
      this.#earlier = grown
    }
    const [latest, earlier] = [this.#latest, this.#earlier]
    for (let entry = this.#entries + 1; entry <= entries; entry++) {
      const slot = this.#slotOf(codes, this.#placeOf(entry))
      earlier[entry] = latest[slot] ?? 0
      latest[slot] = entry
    }
    this.#entries = Math.max(0, entries)
  }

  /** Adds the places that may match the end of `answer`. Some will not, because of hash collisions. */
  collect(answer: IndexedText, places: Set<number>): void {
    for (let offset = 0; offset < this.shape.stride; offset++) {
      let entry = this.#latest[this.#slotOf(answer.codes, answer.length - offset)] ?? 0
      for (let count = 0; entry > 0 && count < MAX_PLACES_OF_KEY; count++) {
        places.add(this.#placeOf(entry) + offset)
        entry = this.#earlier[entry] ?? 0
      }
    }
  }

  #placeOf(entry: number): number {
    return this.#firstPlace + (entry - 1) * this.shape.stride
  }

  #slotOf(codes: Uint16Array, end: number): number {
    let hash = 0
    for (let at = end - this.shape.length; at < end; at++)
      hash = Math.imul(hash ^ (codes[at] ?? 0), 0x9e3779b1)
    return hash >>> (32 - SLOT_BITS)
  }
}

const withSpareCapacity = (length: number): number => length + (length >> 3) + 1024

/**
 * A growing text that is searched in constant time. It is kept in a typed array, since a string would be copied at each
 * token.
 */
export class IndexedText {
  /** UTF-16 code units, of which the first `length` are in use and the rest are zero. */
  codes = new Uint16Array(0)
  length = 0
  /** The same memory as `codes`. */
  #bytes = Buffer.alloc(0)
  readonly #indexes: KeyIndex[]

  constructor(text: string) {
    this.append(text)
    this.#indexes = KEY_SHAPES.map((shape) => new KeyIndex(shape, text.length))
  }

  append(text: string): void {
    const length = this.length + text.length
    if (length >= this.codes.length) {
      const grown = new Uint16Array(withSpareCapacity(length))
      grown.set(this.codes)
      this.codes = grown
      this.#bytes = Buffer.from(grown.buffer)
    }
    this.#bytes.write(text, 2 * this.length, "utf16le")
    this.length = length
  }

  slice(start: number, end: number): string {
    return this.#bytes.toString("utf16le", 2 * Math.max(0, start), 2 * Math.min(end, this.length))
  }

  hasAt(at: number, text: string): boolean {
    for (let offset = 0; offset < text.length; offset++)
      if (this.codes[at + offset] !== text.charCodeAt(offset)) return false
    return true
  }

  /** How many characters before `at` match the end of `answer`. */
  agreedBefore(at: number, answer: IndexedText): number {
    const most = Math.min(at, answer.length, MAX_COMPARED)
    let agreed = 0
    while (agreed < most && this.codes[at - 1 - agreed] === answer.codes[answer.length - 1 - agreed]) agreed++
    return agreed
  }

  /** Candidates for a match with the end of `answer`: the latest few places for each length of key. */
  placesLike(answer: IndexedText): Set<number> {
    const places = new Set<number>()
    for (const index of this.#indexes) {
      index.extend(this)
      index.collect(answer, places)
    }
    return places
  }
}
