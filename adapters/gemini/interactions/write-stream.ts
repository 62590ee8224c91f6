import type { ProxyError } from "../../internal/errors.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Finish } from "../../internal/response.js"
import type { EventSink, EventWriter } from "../../stream/event-stream.js"
import { incompleteReplyError } from "../../stream/fold.js"
import { type SequencedChunk, sequenced } from "../../stream/sequencer.js"
import type { ReplyContext } from "../../wire.js"
import { InteractionBuilder } from "./build-interaction.js"
import { closingEvents, openingEvents, startEvent, stepEvents, textEvent, UNSENT } from "./events.js"
import type { Interaction, Step, StreamEvent } from "./types.js"
import { writeError } from "./write-error.js"

type TextStep = "thought" | "model_output"

/** Sends text and thinking as they come, and every other step once it is whole. */
export class InteractionEventWriter implements EventWriter {
  readonly write = sequenced((chunk) => this.#write(chunk))
  readonly #builder: InteractionBuilder
  /** The first step that has not been stopped, and the offset up to which it has been sent. */
  #index = 0
  #sent = UNSENT
  /** Whether some text of the current part has been sent. */
  #isInPart = false
  #finish?: Finish
  #finished?: Interaction

  constructor(
    private readonly sink: EventSink<StreamEvent>,
    request: InternalRequest,
    context: ReplyContext,
  ) {
    this.#builder = new InteractionBuilder(request, context)
  }

  /** The last event waits for the store, because a client may refer to the interaction as soon as it has that. */
  end(): void {
    if (this.#finished) this.#send(closingEvents(this.#finished))
  }

  fail(error: ProxyError): void {
    this.#send([{ event_type: "error", ...writeError(error) }])
  }

  #write(chunk: SequencedChunk): void {
    const builder = this.#builder
    if (chunk.type === "start") this.#send(openingEvents(builder.head))
    else if (chunk.type === "part-delta") {
      const { type } = chunk.part
      if (type === "text" || type === "refusal") this.#sendText("model_output", chunk.delta)
      else if (type === "reasoning" && builder.showsThoughts) this.#sendText("thought", chunk.delta)
    } else if (chunk.type === "part-end") {
      builder.add(chunk.part)
      this.#isInPart = false
      // A text's step stays open for more text, and for its citations, which come with the finish.
      if (!builder.openText()) this.#flush()
    } else if (chunk.type === "finish") {
      this.#finish = chunk.finish
      builder.addGrounding(chunk.finish, this.#index)
      this.#flush()
    } else if (chunk.type === "end") {
      if (!this.#finish) throw incompleteReplyError()
      this.#finished = builder.finish(this.#finish, chunk.usage)
    }
  }

  #sendText(type: TextStep, text: string): void {
    if (text === "") return
    if (!this.#isInPart) this.#beginPart(type)
    this.#sent += text.length
    this.sink.send(textEvent(type, text, this.#index, this.#sent), "step.delta")
  }

  #beginPart(type: TextStep): void {
    this.#isInPart = true
    this.#builder.beginPart()
    if (type === "model_output" && this.#builder.openText()) return
    this.#flush()
    this.#send([startEvent({ type }, this.#index)])
    this.#sent = 0
  }

  /** Sends what is left of each finished step. */
  #flush(): void {
    const { steps } = this.#builder
    for (; this.#index < steps.length; this.#index++) {
      this.#send(stepEvents(steps[this.#index] as Step, this.#index, this.#sent))
      this.#sent = UNSENT
    }
  }

  #send(events: StreamEvent[]): void {
    for (const event of events) this.sink.send(event, event.event_type)
  }
}
