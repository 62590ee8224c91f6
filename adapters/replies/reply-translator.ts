import { type Extra, extraOf, type Protocol } from "../internal/extra.js"
import type { NativePart, OutputPart } from "../internal/parts.js"
import type { ChunkOf, StreamChunk } from "../internal/response.js"
import { asList, type JsonObject, lookup, omit } from "../util/json.js"
import { CITATION_WRITERS, type Citation, type CitationWriter, readCitations } from "./citations.js"
import { IMAGE_WRITERS, imagesIn, mayHoldImages, type StreamedNative } from "./images.js"

const NO_PLACE_FOR_IMAGE = "[The model generated an image, which this API cannot deliver.]\n\n"

interface SourcePart {
  part: OutputPart
  /** Its index for the client. Absent for a part that is replaced when it ends. */
  index?: number
  /** Where its text begins in the choice's. */
  offset: number
}

/** Rewrites the chunks of one choice. */
class ChoiceTranslator {
  readonly #writer: CitationWriter | undefined
  readonly #parts: SourcePart[] = []
  #count = 0
  #text = ""
  /** Those that have not been written yet. */
  readonly #citations: Citation[] = []
  /** Chat's parts of citations. They are read at the finish, because they may come before the text that they cite. */
  readonly #annotations: NativePart[] = []
  /** The end of the latest text. It waits for the next part, because some providers cite only at the finish. */
  #waiting?: { chunk: ChunkOf<"part-end">; offset: number }

  constructor(
    private readonly choice: number,
    private readonly client: Protocol,
    private readonly emit: (chunk: StreamChunk) => void,
  ) {
    this.#writer = lookup(CITATION_WRITERS, client)
  }

  push(chunk: Extract<StreamChunk, { index: number }>): void {
    if (chunk.type === "part-start") return this.#start(chunk)
    const { part, index, offset } = this.#parts[chunk.index] as SourcePart
    if (index === undefined) {
      if (chunk.type === "part-end" && part.type === "native")
        this.#replace({ ...part, value: chunk.value ?? part.value })
      return
    }
    const renumbered = index === chunk.index ? chunk : { ...chunk, index }
    if (part.type === "text" && renumbered.type === "part-end") return this.#endText(renumbered, offset)
    if (part.type === "text" && chunk.type === "part-delta") this.#text += chunk.delta
    this.emit(renumbered)
  }

  /** Returns the extra of the reply's end, without the citations that this choice has taken from it. */
  finish(chunk: ChunkOf<"finish">, replyExtra: Extra | undefined): Extra | undefined {
    const writer = this.#writer
    const hasPlace = writer?.on !== "text" || this.#waiting !== undefined
    const take = (extra: Extra | undefined) => (hasPlace ? this.#takeCitations(extra, 0) : extra)
    const unread = this.#annotations.filter(({ protocol, value }) => take(extraOf(protocol, value)))
    let extra = take(chunk.finish.extra)
    const rest = take(replyExtra)
    this.flush()
    for (const part of unread) this.#emitNative(part.protocol, part)
    if (writer && this.#citations.length > 0) {
      const value = { [writer.field]: writer.write(this.#text, this.#citations) }
      if (writer.on === "finish") extra = extraOf(this.client, value)
      else this.#emitNative(this.client, { name: writer.field, value })
    }
    this.emit(extra === chunk.finish.extra ? chunk : { ...chunk, finish: { ...chunk.finish, extra } })
    return rest
  }

  /** Ends the text that is waiting, with the citations that have come so far if this protocol has them there. */
  flush(): void {
    if (!this.#waiting) return
    const { chunk, offset } = this.#waiting
    this.#waiting = undefined
    if (this.#writer?.on !== "text" || this.#citations.length === 0) return this.emit(chunk)
    const { field, write, event } = this.#writer
    const entries = write(this.#text.slice(offset), shifted(this.#citations.splice(0), -offset))
    if (event) this.#emitEvents(this.client, chunk.index, asList(entries).map(event))
    this.emit({ ...chunk, extra: extraOf(this.client, { [field]: entries }) })
  }

  #start(chunk: ChunkOf<"part-start">): void {
    const { part } = chunk
    const source: SourcePart = { part, offset: this.#text.length }
    this.#parts[chunk.index] = source
    const isForeign = part.type === "native" && part.protocol !== this.client
    if (isForeign && (mayHoldImages(part) || part.name === "annotations")) return
    source.index = this.#nextIndex()
    this.emit(source.index === chunk.index ? chunk : { ...chunk, index: source.index })
  }

  #nextIndex(): number {
    this.flush()
    return this.#count++
  }

  #endText(chunk: ChunkOf<"part-end">, offset: number): void {
    this.flush()
    const extra = this.#takeCitations(chunk.extra, offset)
    this.#waiting = { chunk: extra === chunk.extra ? chunk : { ...chunk, extra }, offset }
  }

  /** Returns what is left of the extra. Its citations are about the text from `offset` on. */
  #takeCitations(extra: Extra | undefined, offset: number): Extra | undefined {
    if (!extra || extra.protocol === this.client || !this.#writer) return extra
    const { citations, fields } = readCitations(extra.fields, this.#text.slice(offset))
    if (fields.length === 0) return extra
    this.#citations.push(...shifted(citations, offset))
    return extraOf(extra.protocol, omit(extra.fields, fields), extra)
  }

  /** A part that cannot be translated goes on as it is, and so is reported as a loss. */
  #replace(part: NativePart): void {
    if (!mayHoldImages(part)) return void this.#annotations.push(part)
    const images = imagesIn(part.value)
    const write = lookup(IMAGE_WRITERS, this.client)
    if (!write || images.length === 0) this.#emitNative(part.protocol, part)
    if (write) for (const image of images) this.#emitNative(this.client, write(image))
    else if (images.length > 0) this.#emitText(NO_PLACE_FOR_IMAGE)
  }

  #emitNative(protocol: Protocol, { name, value, start = value, events = [] }: StreamedNative): void {
    const key = { choice: this.choice, index: this.#nextIndex() }
    this.emit({ type: "part-start", ...key, part: { type: "native", protocol, name, value: start } })
    this.#emitEvents(protocol, key.index, events)
    this.emit({ type: "part-end", ...key, value })
  }

  #emitText(delta: string): void {
    const key = { choice: this.choice, index: this.#nextIndex() }
    this.emit({ type: "part-start", ...key, part: { type: "text", text: "" } })
    this.emit({ type: "part-delta", ...key, delta })
    this.emit({ type: "part-end", ...key })
  }

  #emitEvents(protocol: Protocol, index: number, events: JsonObject[]): void {
    for (const event of events) this.emit({ type: "part-event", choice: this.choice, index, protocol, event })
  }
}

function shifted(citations: Citation[], by: number): Citation[] {
  return citations.map((cited) => ({
    ...cited,
    start: Math.max(0, cited.start + by),
    end: Math.max(0, cited.end + by),
  }))
}

/**
 * Respells a provider's generated images and citations in the client's protocol. They travel as native parts and
 * extras, which a client of any other protocol would not be shown.
 */
export class ReplyTranslator {
  readonly #choices: ChoiceTranslator[] = []
  readonly #translated: StreamChunk[] = []
  readonly #isNeeded: boolean

  constructor(private readonly client: Protocol) {
    this.#isNeeded = Object.hasOwn(IMAGE_WRITERS, client) || Object.hasOwn(CITATION_WRITERS, client)
  }

  /** The finishes and the reply's end must come in one batch, as a `ReplyWriter` gives them. */
  translate(chunks: StreamChunk[]): StreamChunk[] {
    if (!this.#isNeeded) return chunks
    const last = chunks.at(-1)
    let extra = last?.type === "end" ? last.extra : undefined
    for (const chunk of chunks) {
      if ("index" in chunk) this.#choice(chunk.choice).push(chunk)
      else if (chunk.type === "finish") extra = this.#choice(chunk.choice).finish(chunk, extra)
      else this.#translated.push(chunk.type === "end" && chunk.extra !== extra ? { ...chunk, extra } : chunk)
    }
    return this.#translated.splice(0)
  }

  #choice(index: number): ChoiceTranslator {
    this.#choices[index] ??= new ChoiceTranslator(index, this.client, (chunk) => this.#translated.push(chunk))
    return this.#choices[index]
  }
}
