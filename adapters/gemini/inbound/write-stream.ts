import type { Part as WirePart } from "@google/genai"
import type { ProxyError } from "../../internal/errors.js"
import { withExtra } from "../../internal/extra.js"
import type { InternalRequest } from "../../internal/request.js"
import type { TokenLogprob } from "../../internal/response.js"
import type { EventSink, EventWriter } from "../../stream/event-stream.js"
import { type Framing, jsonArray, SSE } from "../../stream/framing.js"
import { type SequencedChunk, sequenced } from "../../stream/sequencer.js"
import type { ReplyContext } from "../../wire.js"
import { GEMINI } from "../protocol.js"
import type { Candidate, ErrorBody, ReplyBody, ReplyHead } from "../types.js"
import { writeUsage } from "../usage.js"
import { PartWriter, replyHead, writeCandidate } from "./write-candidate.js"
import { writeError } from "./write-error.js"

const GEMINI_SSE: Framing = {
  ...SSE,
  // Gemini sends an error as bare JSON. Inside an event, Google's SDK would take it for an empty answer.
  error: (json) => `${json}\n`,
  // Gemini CLI crashes on an SSE comment.
  keepAlive: "\n",
}

export function framingFor({ delivery }: InternalRequest): Framing {
  return delivery.variant === "json-array" ? jsonArray() : GEMINI_SSE
}

export class GeminiEventWriter implements EventWriter {
  readonly write = sequenced((chunk) => this.#write(chunk), Number.POSITIVE_INFINITY)
  readonly #writers: PartWriter[] = []
  readonly #head: ReplyHead
  /** Finished candidates wait for the usage, because clients read both from the same event. */
  readonly #finished: Candidate[] = []

  constructor(
    private readonly sink: EventSink<ReplyBody | ErrorBody>,
    request: InternalRequest,
    private readonly context: ReplyContext,
  ) {
    this.#head = replyHead(request)
  }

  fail(error: ProxyError): void {
    this.sink.sendError(writeError(error))
  }

  #write(chunk: SequencedChunk): void {
    if (chunk.type === "end") {
      const last: ReplyBody = {
        candidates: this.#finished,
        usageMetadata: writeUsage(chunk.usage),
        ...this.#head,
      }
      return this.sink.send(withExtra<ReplyBody>(GEMINI, last, chunk.extra))
    }
    if (!("choice" in chunk)) return
    const writer = this.#writers[chunk.choice] ?? new PartWriter(this.context.losses)
    this.#writers[chunk.choice] = writer
    if (chunk.type === "finish") {
      const last: WirePart = writer.flush()[0] ?? { text: "" }
      this.#finished.push(writeCandidate(chunk.choice, [last], chunk.logprobs, chunk.finish))
    } else if (chunk.type === "part-end") {
      this.#sendParts(chunk.choice, writer.finishPart(chunk.part, ""))
    } else if (chunk.type === "part-delta" && chunk.part.type !== "tool-call") {
      this.#sendParts(chunk.choice, [writer.delta(chunk.part.type, chunk.delta)], chunk.logprobs)
    }
  }

  #sendParts(choice: number, parts: WirePart[], logprobs?: TokenLogprob[]): void {
    if (parts.length > 0)
      this.sink.send({ candidates: [writeCandidate(choice, parts, logprobs)], ...this.#head })
  }
}
