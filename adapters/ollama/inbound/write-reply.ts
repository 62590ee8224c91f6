import type { StreamFormatter } from "../../base.js"
import type { ProxyError } from "../../internal/errors.js"
import { withExtra } from "../../internal/extra.js"
import { joinReasoning, joinText, type OutputPart } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Finish, InternalResponse, StreamChunk, TokenLogprob } from "../../internal/response.js"
import { sealCall } from "../../seals/call-capsule.js"
import { Courier } from "../../seals/seals.js"
import { replyArguments } from "../../shared/history.js"
import { writeLogprobs } from "../../shared/logprobs.js"
import { type SequencedChunk, Sequencer } from "../../stream/sequencer.js"
import { type JsonObject, unlessBlank } from "../../util/json.js"
import type { ReplyContext } from "../../wire.js"
import { OLLAMA } from "../protocol.js"
import { errorResponse } from "./write-error.js"

interface Said {
  text?: string
  thinking?: string
  calls?: JsonObject[]
  logprobs?: TokenLogprob[]
}

const nanoseconds = (ms: number | undefined): number => Math.round((ms ?? 0) * 1e6)

/** Writes the lines of one reply. A unary reply is a stream's last line with everything in it. */
export class OllamaReply implements StreamFormatter {
  readonly contentType = "application/x-ndjson"
  readonly #sequencer = new Sequencer((chunk) => {
    const line = this.#lineFor(chunk)
    return line ? `${JSON.stringify(line)}\n` : ""
  })
  readonly #courier = new Courier()
  readonly #began = Date.now()
  #calls = 0
  #last: { finish: Finish; logprobs?: TokenLogprob[] } = { finish: { reason: "stop" } }

  constructor(
    private readonly request: InternalRequest,
    private readonly context: ReplyContext,
  ) {}

  whole(response: InternalResponse): JsonObject {
    const { parts, finish, logprobs } = response.choices[0] ?? { parts: [], ...this.#last }
    const calls = parts.flatMap((part) => this.#callsIn(part))
    return this.#done(
      { text: joinText(parts, ""), thinking: joinReasoning(parts), calls, logprobs },
      finish,
      response,
    )
  }

  formatStreamChunk(chunk: StreamChunk): string {
    if ("choice" in chunk && chunk.choice > 0) return ""
    return this.#sequencer.push(chunk)
  }

  #lineFor(chunk: SequencedChunk): JsonObject | undefined {
    if (chunk.type === "finish") this.#last = chunk
    if (chunk.type === "end") return this.#done({ logprobs: this.#last.logprobs }, this.#last.finish, chunk)
    const calls = chunk.type === "part-end" ? this.#callsIn(chunk.part) : []
    if (calls.length > 0) return this.#line({ calls })
    if (chunk.type !== "part-delta" || chunk.part.type === "tool-call") return undefined
    return this.#line({
      [chunk.part.type === "reasoning" ? "thinking" : "text"]: chunk.delta,
      logprobs: chunk.logprobs,
    })
  }

  #callsIn(part: OutputPart): JsonObject[] {
    if (part.type === "reasoning" && part.seal) this.#courier.add(part.text, part.seal)
    if (part.type !== "tool-call") return []
    const called = {
      index: this.#calls++,
      name: part.name,
      arguments: replyArguments(part, this.context.losses),
    }
    return [{ ...sealCall(part.id, this.#courier.take(part.seal), this.context), function: called }]
  }

  #line({ text = "", thinking, calls, logprobs }: Said): JsonObject {
    const { model, delivery } = this.request
    const thought = thinking || undefined
    const said =
      delivery.variant === "generate"
        ? { response: text, thinking: thought }
        : { message: { role: "assistant", content: text, thinking: thought, tool_calls: unlessBlank(calls) } }
    return {
      model,
      created_at: new Date().toISOString(),
      ...said,
      logprobs: writeLogprobs(logprobs),
      done: false,
    }
  }

  #done(
    said: Said,
    { reason }: Finish,
    { usage, extra }: Pick<InternalResponse, "usage" | "extra">,
  ): JsonObject {
    if (reason === "content-filter")
      this.context.losses.add("reply.finish_reason", "changed", "unsupported-field")
    const elapsed = Math.max(Date.now() - this.#began, (usage?.prefillMs ?? 0) + (usage?.decodeMs ?? 0))
    return {
      ...this.#line(said),
      done: true,
      done_reason: reason === "length" ? "length" : "stop",
      total_duration: nanoseconds(elapsed),
      load_duration: 0,
      prompt_eval_count: usage?.inputTokens,
      prompt_eval_duration: nanoseconds(usage?.prefillMs),
      eval_count: usage?.outputTokens,
      // Clients divide by this.
      eval_duration: Math.max(1, nanoseconds(usage?.decodeMs ?? elapsed)),
      ...withExtra(OLLAMA, {}, extra),
    }
  }

  formatStreamEnd(): string {
    return ""
  }

  formatStreamError(error: ProxyError): string {
    return `${JSON.stringify(errorResponse(error).body)}\n`
  }

  /** Zed refuses a blank line, so this is a whole one that says nothing. */
  keepAlive(): string {
    return `${JSON.stringify(this.#line({}))}\n`
  }
}
