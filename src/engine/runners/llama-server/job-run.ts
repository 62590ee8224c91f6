import { ProxyError } from "../../../../adapters/internal/errors.js"
import { openingsOf } from "../../../output/read-calls.js"
import type { Slot } from "../../cache/slot.js"
import type { CompletionPlan } from "../../generation/completion.js"
import { callMarkerOf } from "../../grammar/constrained-decoding.js"
import type { StreamedJob } from "../../scheduler/job.js"
import type { CompletionEvent, ServerClient } from "./client.js"
import type { PrefillOrder } from "./prefill-order.js"
import { TokenReader } from "./read-tokens.js"
import type { ServerSampling } from "./sampling.js"
import type { ServerVocabulary } from "./vocabulary.js"

/** A running llama-server, and what is needed to talk to it. */
export interface ServerConnection {
  client: ServerClient
  vocabulary: ServerVocabulary
  sampling: ServerSampling
  /** The text that stands for an image in a prompt. The server makes a random one. */
  mediaMarker: string
}

/**
 * The texts after which a grammar is likely to start. The server is told to stop at them. If it ran past one, it
 * would have to be rewound, and a hybrid model would then read the whole answer again.
 */
function pausesOf({ rules: { grammar }, syntax: { thinking } }: CompletionPlan): string[] {
  const openings = grammar.callFormat ? openingsOf(grammar.callFormat) : []
  const pauses = [...openings.map(callMarkerOf), grammar.coversWholeAnswer ? thinking?.close : undefined]
  return [...new Set(pauses)].filter((text) => text !== undefined)
}

/**
 * Computes one job in one slot. A request to the server has one fixed sampler, while the job's constraint changes,
 * as when a tool call opens. So at each change the request is ended, and a new one continues from the slot's tokens.
 */
export class JobRun {
  /** The prompt, and then the answer so far. */
  readonly #tokens: number[]
  #hasReportedReuse = false

  constructor(
    private readonly job: StreamedJob,
    private readonly slot: Slot,
    private readonly connection: ServerConnection,
    private readonly order: PrefillOrder,
  ) {
    this.#tokens = [...job.request.prompt]
  }

  /** Leaves the slot with exactly this many of the prompt's tokens, none of which may be an image's. */
  async prefill(length: number): Promise<void> {
    for await (const _ of this.#complete({ prompt: this.#tokens.slice(0, length), n_predict: 0 }, length));
  }

  async generate(afterToken: () => void): Promise<void> {
    const { job } = this
    while (!job.cancelled) {
      const { forced } = job.next
      if (forced === undefined) await this.#streamUnderOneConstraint(afterToken)
      else {
        this.#tokens.push(forced)
        job.accept({ id: forced })
      }
    }
  }

  async #streamUnderOneConstraint(afterToken: () => void): Promise<void> {
    const { job, slot } = this
    const { next } = job
    const reader = new TokenReader(this.connection.vocabulary, next.settings.logprobs)
    const stop = next.constraint.grammar ? [] : pausesOf(job.plan)
    const body = {
      ...this.connection.sampling.fieldsFor(next, this.#tokens.length),
      prompt: this.#prompt(),
      stop,
    }
    for await (const event of this.#complete(body, this.#tokens.length, afterToken)) {
      if (event.stop_type === "word") return
      if (event.stop_type || next.room === 0) return job.finish(event.stop_type === "eos" ? "stop" : "length")
      for (const token of reader.read(event)) {
        // The newest token has been sampled, and not yet evaluated.
        slot.tokens.push(...this.#tokens.slice(slot.tokens.length))
        this.#tokens.push(token.id)
        job.accept(token)
        afterToken()
        if (job.cancelled || job.next.constraint !== next.constraint || job.next.forced !== undefined) return
      }
    }
    if (!job.cancelled) throw new ProxyError("internal", "llama-server ended its stream early")
  }

  /**
   * Yields the events that follow the prefill of a prompt of `length` tokens. To give way to a shorter prompt, it
   * hangs up, and later asks again. The slot keeps what it has read.
   */
  async *#complete(body: object, length: number, onProgress?: () => void): AsyncIterable<CompletionEvent> {
    const { job, slot, order } = this
    const prefill = { tokensLeft: () => length - slot.tokens.length }
    order.begin(prefill)
    try {
      let gaveWay: boolean
      do {
        gaveWay = false
        for await (const event of this.#send(body)) {
          if (event.prompt_progress) {
            onProgress?.()
            gaveWay = order.mustGiveWay(prefill)
          } else {
            order.end(prefill)
            yield event
          }
          if (gaveWay || job.cancelled) break
        }
        if (gaveWay) await order.waitForTurn(prefill)
      } while (gaveWay && !job.cancelled)
    } finally {
      order.end(prefill)
    }
  }

  /**
   * Sends one request for this slot, and keeps the slot's record in step with its prefill. A caller must not hang up
   * before the first event. The request could otherwise reach the slot late, when that is another key's.
   */
  async *#send(body: object): AsyncIterable<CompletionEvent> {
    const { job, slot } = this
    const events = this.connection.client.completionEvents({
      ...body,
      id_slot: slot.id,
      // This is what keeps the last owner's tokens from being reused: the prefix cache has emptied our record of them.
      cache_prompt: slot.tokens.length > 0,
      stream: true,
      return_progress: true,
      response_fields: ["stop_type", "tokens_predicted"],
    })
    for await (const event of events) {
      const progress = event.prompt_progress
      if (progress) {
        if (!this.#hasReportedReuse) job.correctReuse(progress.cache - slot.tokens.length)
        this.#hasReportedReuse = true
        slot.tokens = this.#tokens.slice(0, progress.processed)
      }
      yield event
    }
  }

  /** Token ids, unless it has images: the server takes those only beside text. */
  #prompt(): number[] | object {
    const { tokens, mixed } = this.job.plan.prompt
    if (!mixed) return this.#tokens
    const { vocabulary, mediaMarker } = this.connection
    const text =
      mixed.texts.join(mediaMarker) + vocabulary.spell(this.#tokens.slice(tokens.length), tokens.slice(-1))
    return {
      prompt_string: text.startsWith(vocabulary.addedBos) ? text.slice(vocabulary.addedBos.length) : text,
      multimodal_data: mixed.images.map(({ data }) => data),
    }
  }
}
