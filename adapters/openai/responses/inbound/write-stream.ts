import type { ProxyError } from "../../../internal/errors.js"
import type { OutputPart } from "../../../internal/parts.js"
import type { InternalRequest } from "../../../internal/request.js"
import type { Finish, TokenLogprob } from "../../../internal/response.js"
import { carrierFor } from "../../../seals/seals.js"
import type { EventSink, EventWriter } from "../../../stream/event-stream.js"
import { streamedTextOf } from "../../../stream/fold.js"
import { type SequencedChunk, sequenced } from "../../../stream/sequencer.js"
import type { JsonObject } from "../../../util/json.js"
import { verbatim } from "../../../util/vendor-types.js"
import type { ReplyContext } from "../../../wire.js"
import { writeError } from "../../shared/inbound/write-error.js"
import { RESPONSES } from "../protocol.js"
import type { OutputItem, ReplyBody, StreamEvent, UnnumberedEvent } from "../types.js"
import { makesItem, ResponseBuilder } from "./build-response.js"
import { isWholeCall } from "./whole-calls.js"
import {
  deltaEvent,
  emptyItem,
  eventsFor,
  ITEM_EVENTS,
  type ItemEvents,
  type ItemPlace,
  partEvent,
  placeOfText,
  type TextEvent,
} from "./write-item-events.js"

interface OpenItem {
  place: ItemPlace
  /** Absent for a native item, which has no text of its own. */
  events?: ItemEvents
  announced: OutputItem
  /** The text so far. It is unset until the first event about it. */
  text?: string
  logprobs: TokenLogprob[]
}

function itemSoFar({ announced, events, text }: OpenItem): OutputItem {
  if (!events || text === undefined) return announced
  return { ...announced, [events.field]: events.part ? [events.part(text)] : text }
}

export class ResponsesEventWriter implements EventWriter {
  readonly write = sequenced((chunk) => this.#write(chunk))
  readonly #builder: ResponseBuilder
  #sentCount = 0
  #item?: OpenItem
  #finish: Finish = { reason: "stop" }
  #final?: ReplyBody

  constructor(
    private readonly sink: EventSink<StreamEvent | TextEvent>,
    private readonly request: InternalRequest,
    private readonly context: ReplyContext,
  ) {
    this.#builder = new ResponseBuilder(request, context)
  }

  end(): void {
    if (!this.#final) return
    const response = this.#builder.withStoreOutcome(this.#final)
    this.#final = undefined
    this.#send({ type: `response.${response.status}`, response })
  }

  /** OpenAI's SDKs raise an exception on the first of these events, and Codex acts on the second. */
  fail(failure: ProxyError): void {
    const { type, message, param, code } = writeError(failure)
    this.#begin()
    this.#send({ type: "error", message, param, code, error: { type, message, param, code } })
    this.#send({ type: "response.failed", response: this.#builder.fail(failure) })
  }

  /**
   * Codex's idle timer ignores SSE comments, so this sends an event. OpenAI's SDK replaces its copy of
   * the response with the one in that event, which must therefore hold all the text so far.
   */
  keepAlive(): void {
    if (this.#sentCount === 0) return this.#begin()
    const response = this.#builder.snapshot("in_progress")
    if (this.#item) response.output = [...response.output, itemSoFar(this.#item)]
    this.#send({ type: "response.in_progress", response })
  }

  #write(chunk: SequencedChunk): void {
    if ("part" in chunk && isWholeCall(chunk.part, this.request))
      return chunk.type === "part-end" ? this.#sendWholeCall(chunk.part) : undefined
    switch (chunk.type) {
      case "start":
        this.#builder.noteProviderId(chunk.id)
        return this.#begin()
      case "part-start":
        return this.#startPart(chunk.part)
      case "part-delta":
        return this.#append(this.#openItem(chunk.part), chunk.delta, chunk.logprobs)
      case "part-event":
        if (chunk.protocol === RESPONSES) this.#forward(chunk.part, chunk.event)
        return
      case "part-end":
        if (this.#item || makesItem(chunk.part)) this.#closeItem(this.#openItem(chunk.part), chunk.part)
        if (chunk.part.type === "text") this.#sendCarrier(chunk.part)
        return
      case "finish":
        this.#finish = chunk.finish
        return
      case "end":
        this.#final = this.#builder.finish(this.#finish, chunk)
        // In the app the last event waits for `end`, when it is known whether the response has been stored.
        if (this.context.stored === undefined) this.end()
    }
  }

  #begin(): void {
    if (this.#sentCount > 0) return
    const response = this.#builder.snapshot("in_progress")
    this.#send({ type: "response.created", response })
    this.#send({ type: "response.in_progress", response })
  }

  /** Text and reasoning wait for their first delta, so that a part which stays empty leaves no item. */
  #startPart(part: OutputPart): void {
    const startsNow = (part.type === "tool-call" || part.type === "native") && makesItem(part)
    if (!startsNow) return
    this.#sendCarrier(part)
    this.#openItem(part)
  }

  /** The open item. If there is none, it announces the item of this part. */
  #openItem(part: OutputPart, events = eventsFor(part)): OpenItem {
    if (this.#item) return this.#item
    const item_id = this.#builder.nextId(part)
    const output_index = this.#builder.output.length
    const announced = emptyItem(part, item_id, events)
    this.#item = { place: placeOfText({ item_id, output_index }, events), events, announced, logprobs: [] }
    this.#send({ type: "response.output_item.added", output_index, item: announced })
    return this.#item
  }

  /** The content part or summary part is announced just before the first event about its text. */
  #openText(item: OpenItem): void {
    if (item.text === undefined && item.events?.part)
      this.#send(partEvent("added", item.place, item.events.part("")))
    item.text ??= ""
  }

  #append(item: OpenItem, delta: string, tokens: TokenLogprob[] = []): void {
    this.#openText(item)
    item.text += delta
    item.logprobs.push(...tokens)
    if (item.events) this.#send(deltaEvent(item.events, item.place, delta, tokens))
  }

  /**
   * Passes on a provider's own event about a part, with our ids and indexes. The type `raw` is no wire
   * event: it is how our reader says that the part is the model's thinking itself, and not a summary.
   */
  #forward(part: OutputPart, event: JsonObject): void {
    if (event.type === "raw") return void this.#openItem(part, ITEM_EVENTS.rawReasoning)
    const item = this.#openItem(part)
    this.#openText(item)
    this.#send(verbatim({ type: event.type, ...event, ...item.place }))
  }

  #closeItem({ place, events, logprobs, text: streamed }: OpenItem, part: OutputPart): void {
    this.#item = undefined
    const item = this.#builder.add(part, place.item_id, logprobs)
    if (events && (streamed !== undefined || !events.part)) {
      const text = streamedTextOf(part)
      const name = part.type === "tool-call" ? part.name : ""
      this.#send({ ...events.done({ text, logprobs, name }), ...place })
      // A finished message's own content has the annotations and log probabilities too.
      const content = item.type === "message" ? item.content[0] : events.part?.(text)
      if (content) this.#send(partEvent("done", place, content))
    }
    this.#send({ type: "response.output_item.done", output_index: place.output_index, item })
  }

  #sendCarrier(part: OutputPart): void {
    const contents = carrierFor(part)
    if (!contents) return
    this.#sendWhole(this.#builder.addCarrier(contents))
  }

  #sendWholeCall(part: OutputPart): void {
    this.#sendCarrier(part)
    this.#sendWhole(this.#builder.add(part, this.#builder.nextId(part), undefined))
  }

  /** Sends the events of the item that was added last, which has no deltas. */
  #sendWhole(item: OutputItem): void {
    const output_index = this.#builder.output.length - 1
    this.#send({ type: "response.output_item.added", output_index, item })
    this.#send({ type: "response.output_item.done", output_index, item })
  }

  #send(event: UnnumberedEvent | TextEvent): void {
    this.sink.send(Object.assign(event, { sequence_number: this.#sentCount++ }), event.type)
  }
}
