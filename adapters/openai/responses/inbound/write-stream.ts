import type { StreamFormatter } from "../../../base.js"
import type { ProxyError } from "../../../internal/errors.js"
import type { OutputPart } from "../../../internal/parts.js"
import type { InternalRequest } from "../../../internal/request.js"
import type { Finish, StreamChunk, TokenLogprob } from "../../../internal/response.js"
import type { Capsule } from "../../../seals/capsule.js"
import { carrierFor } from "../../../seals/seals.js"
import { writeLogprobs } from "../../../shared/logprobs.js"
import { bodyOf } from "../../../stream/fold.js"
import { type SequencedChunk, Sequencer } from "../../../stream/sequencer.js"
import type { JsonObject } from "../../../util/json.js"
import { type ReplyContext, sseEvent } from "../../../wire.js"
import { writeError } from "../../shared/inbound/write-error.js"
import { RESPONSES } from "../protocol.js"
import { Draft, isShown } from "./build-response.js"
import { emptyItem, eventsFor, ITEM_EVENTS, type ItemEvents, itemSoFar } from "./write-item-events.js"

interface OpenItem {
  id: string
  events?: ItemEvents
  /** What every event about its text says of where that is. */
  place: JsonObject
  logprobs: TokenLogprob[]
  /** The item as it was announced, and its text so far, once that has begun. */
  announced: JsonObject
  text?: string
}

export class ResponsesStreamFormatter implements StreamFormatter {
  readonly contentType = "text/event-stream"
  readonly #sequencer = new Sequencer((chunk) => this.#format(chunk))
  readonly #draft: Draft
  #sequence = 0
  #item?: OpenItem
  #finish: Finish = { reason: "stop" }

  constructor(request: InternalRequest, context: ReplyContext) {
    this.#draft = new Draft(request, context)
  }

  formatStreamChunk(chunk: StreamChunk): string {
    return "choice" in chunk && chunk.choice > 0 ? "" : this.#sequencer.push(chunk)
  }

  #format(chunk: SequencedChunk): string {
    switch (chunk.type) {
      case "start":
        return this.#begin()
      case "part-start": {
        // Text and reasoning wait for their first delta, so that one which stays empty leaves no item.
        const eager = (chunk.part.type === "tool-call" || chunk.part.type === "native") && isShown(chunk.part)
        return eager ? this.#carry(carrierFor(chunk.part)) + this.#open(chunk.part) : ""
      }
      case "part-delta":
        return this.#open(chunk.part) + this.#delta(chunk.part, chunk.delta, chunk.logprobs)
      case "part-event":
        return chunk.protocol === RESPONSES ? this.#pass(chunk.part, chunk.event) : ""
      case "part-end": {
        const closing =
          this.#item || isShown(chunk.part) ? this.#open(chunk.part) + this.#close(chunk.part) : ""
        return closing + (chunk.part.type === "text" ? this.#carry(carrierFor(chunk.part)) : "")
      }
      case "finish":
        this.#finish = chunk.finish
        return ""
      case "end": {
        const response = this.#draft.finish(this.#finish, chunk)
        return this.#event(`response.${response.status}`, { response })
      }
      case "annotation":
        return ""
    }
  }

  #begin(): string {
    if (this.#sequence > 0) return ""
    const response = this.#draft.snapshot("in_progress")
    return this.#event("response.created", { response }) + this.#event("response.in_progress", { response })
  }

  #open(part: OutputPart, events = eventsFor(part)): string {
    if (this.#item) return ""
    const [id, output_index] = [this.#draft.nextId(part), this.#draft.output.length]
    const place = { item_id: id, output_index, ...(events?.holder && { [events.holder.index]: 0 }) }
    const item = { ...emptyItem(part, id), ...(events === ITEM_EVENTS.rawReasoning && { content: [] }) }
    this.#item = { id, events, place, logprobs: [], announced: item }
    return this.#event("response.output_item.added", { output_index, item })
  }

  /** The part of an item that holds its text is announced with the first of that text. */
  #openHolder(item: OpenItem): string {
    const holder = item.text === undefined ? item.events?.holder : undefined
    item.text ??= ""
    return holder
      ? this.#event(`response.${holder.stem}.added`, { ...item.place, part: holder.shape("") })
      : ""
  }

  #delta(part: OutputPart, delta: string, tokens: TokenLogprob[] = []): string {
    const item = this.#item as OpenItem
    item.logprobs.push(...tokens)
    const logprobs = part.type === "text" ? writeLogprobs(tokens) : undefined
    const opening = this.#openHolder(item)
    item.text += delta
    return opening + this.#event(`response.${item.events?.stem}.delta`, { ...item.place, delta, logprobs })
  }

  /** A provider's own event about a part, under our numbering. `raw` says that its thinking is no summary. */
  #pass(part: OutputPart, { type, ...event }: JsonObject): string {
    if (type === "raw") return this.#open(part, ITEM_EVENTS.rawReasoning)
    const opening = this.#open(part)
    const item = this.#item as OpenItem
    return opening + this.#openHolder(item) + this.#event(String(type), { ...event, ...item.place })
  }

  #close(part: OutputPart): string {
    const { id, events, place, logprobs, text: streamed } = this.#item as OpenItem
    this.#item = undefined
    const item = this.#draft.add(part, id, logprobs)
    let text = ""
    if (events && (streamed !== undefined || !events.holder)) {
      const extras =
        part.type === "text"
          ? { logprobs: writeLogprobs(logprobs) }
          : part.type === "tool-call"
            ? { name: part.name }
            : {}
      text += this.#event(`response.${events.stem}.done`, {
        ...place,
        [events.field]: bodyOf(part),
        ...extras,
      })
      const whole =
        part.type === "text" && Array.isArray(item.content)
          ? item.content[0]
          : events.holder?.shape(bodyOf(part))
      if (events.holder) text += this.#event(`response.${events.holder.stem}.done`, { ...place, part: whole })
    }
    return text + this.#event("response.output_item.done", { output_index: place.output_index, item })
  }

  #carry(contents: Capsule | undefined): string {
    if (!contents) return ""
    const added = { output_index: this.#draft.output.length, item: this.#draft.addCarrier(contents) }
    return this.#event("response.output_item.added", added) + this.#event("response.output_item.done", added)
  }

  #event(type: string, fields: JsonObject): string {
    return sseEvent({ type, ...fields, sequence_number: this.#sequence++ })
  }

  formatStreamEnd(): string {
    return ""
  }

  /** OpenAI's SDKs raise on the first event, and Codex acts on the second. */
  formatStreamError(failure: ProxyError): string {
    const { type, ...flat } = writeError(failure)
    const opening = this.#begin() + this.#event("error", { ...flat, error: { type, ...flat } })
    return opening + this.#event("response.failed", { response: this.#draft.fail(failure) })
  }

  /** Codex's idle timer counts only events. OpenAI's SDK takes this one's response for its own, so it must be up to date. */
  keepAlive(): string {
    const { announced, events, text } = this.#item ?? {}
    const output = announced
      ? [...this.#draft.output, itemSoFar(announced, events, text)]
      : this.#draft.output
    return (
      this.#begin() ||
      this.#event("response.in_progress", { response: { ...this.#draft.snapshot("in_progress"), output } })
    )
  }
}
