import type { Resource, Resources } from "../resources.js"
import { concat } from "../util/concat-bytes.js"
import { pause } from "../util/pause.js"

const PAGE_BYTES = 2 ** 20
const NEWLINE = 0x0a
const SPACE = 0x20
const BYTE_ORDER_MARK = [0xef, 0xbb, 0xbf]

export interface Line {
  /** The offsets at which this line and the next one begin. */
  at: number
  next: number
  /** How many blank lines were skipped before it. */
  skipped: number
  bytes: Uint8Array
}

function isBlank(bytes: Uint8Array): boolean {
  return bytes.every((byte, at) => byte <= SPACE || byte === BYTE_ORDER_MARK[at])
}

/** Reads the lines of a resource's content. It holds one page in memory, or one line if that is longer. */
export class LineReader {
  #start = 0
  #page: Uint8Array = new Uint8Array()

  constructor(
    private readonly resources: Resources,
    private readonly resource: Resource<unknown>,
  ) {}

  /** The first line from this offset on that is not blank. */
  async lineFrom(offset: number): Promise<Line | undefined> {
    for (let at = offset, skipped = 0; at < this.resource.bytes; skipped++) {
      const bytes = this.#lineInPage(at) ?? (await this.#readLine(at))
      const next = at + bytes.length
      if (!isBlank(bytes)) return { at, next, skipped, bytes }
      at = next
    }
    return undefined
  }

  #lineInPage(at: number): Uint8Array | undefined {
    const end = at < this.#start ? -1 : this.#page.indexOf(NEWLINE, at - this.#start)
    return end < 0 ? undefined : this.#page.subarray(at - this.#start, end + 1)
  }

  async #readLine(at: number): Promise<Uint8Array> {
    const { resource } = this
    const pages: Uint8Array[] = []
    for (let from = at; from < resource.bytes && !pages.at(-1)?.includes(NEWLINE); from += PAGE_BYTES) {
      // SQLite answers without yielding, so other requests would wait for a whole file.
      if (from > 0) await pause()
      const bytes = Math.min(from + PAGE_BYTES, resource.bytes)
      pages.push(await this.resources.read({ ...resource, bytes }, from))
    }
    this.#start = at
    this.#page = concat(pages)
    return this.#lineInPage(at) ?? this.#page
  }
}
