import type { FormatResponse } from "../../base.js"
import { extraFields } from "../../internal/extra.js"
import { joinReasoning, joinText, type OutputPart } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Finish, InternalResponse, TokenLogprob } from "../../internal/response.js"
import { FINISH_NAMES } from "../../openai/shared/finish.js"
import { sealCall } from "../../seals/call-capsule.js"
import { PendingReasoning } from "../../seals/seals.js"
import { replyArguments } from "../../shared/history.js"
import { writeLogprobs } from "../../shared/logprobs.js"
import { asList, unlessBlank } from "../../util/json.js"
import type { ReplyContext } from "../../wire.js"
import { OLLAMA } from "../protocol.js"
import type { LineContent, ReplyLine, ToolCall } from "../types.js"

interface LineInput {
  text?: string
  thinking?: string
  calls?: ToolCall[]
  /** In base64. */
  images?: string[]
  logprobs?: TokenLogprob[]
}

const nanoseconds = (ms: number | undefined): number => Math.round((ms ?? 0) * 1e6)

export function imagesOf(part: OutputPart): string[] {
  return part.type === "native" && part.protocol === OLLAMA ? asList(part.value.images).map(String) : []
}

/** Writes the lines of one reply. A unary reply is a stream's last line with all the content in it. */
export class LineWriter {
  readonly #reasoning = new PendingReasoning()
  readonly #startedAt = Date.now()
  #callCount = 0

  constructor(
    private readonly request: InternalRequest,
    private readonly context: ReplyContext,
  ) {}

  /** The call that a finished part makes, if it is one. Sealed thinking is kept for the next call to carry. */
  callsIn(part: OutputPart): ToolCall[] {
    if (part.type === "reasoning" && part.seal) this.#reasoning.add(part.text, part.seal)
    if (part.type !== "tool-call") return []
    const called: ToolCall["function"] = {
      index: this.#callCount++,
      name: part.name,
      arguments: replyArguments(part, this.context.losses),
    }
    return [{ ...sealCall(part.id, this.#reasoning.take(part.seal), this.context), function: called }]
  }

  line({ text = "", thinking, calls, images, logprobs }: LineInput): ReplyLine {
    const { model, delivery } = this.request
    const thought = thinking || undefined
    const content: LineContent =
      delivery.variant === "generate"
        ? { response: text, thinking: thought, image: images?.[0] }
        : {
            message: {
              role: "assistant",
              content: text,
              thinking: thought,
              tool_calls: unlessBlank(calls),
              images: unlessBlank(images),
            },
          }
    return {
      model,
      created_at: new Date().toISOString(),
      ...content,
      logprobs: logprobs && writeLogprobs(logprobs),
      done: false,
    }
  }

  lastLine(
    input: LineInput,
    { reason }: Finish,
    { usage, extra }: Pick<InternalResponse, "usage" | "extra">,
  ): ReplyLine {
    const elapsed = Math.max(Date.now() - this.#startedAt, (usage?.prefillMs ?? 0) + (usage?.decodeMs ?? 0))
    return {
      ...this.line(input),
      done: true,
      done_reason: reason === "tool-calls" ? "stop" : FINISH_NAMES[reason],
      total_duration: nanoseconds(elapsed),
      load_duration: 0,
      prompt_eval_count: usage?.inputTokens,
      prompt_eval_duration: nanoseconds(usage?.prefillMs),
      eval_count: usage?.outputTokens,
      // Clients divide by this to show tokens a second, so it must not be zero.
      eval_duration: Math.max(1, nanoseconds(usage?.decodeMs ?? elapsed)),
      ...extraFields(OLLAMA, extra),
    }
  }
}

export const writeReply: FormatResponse<ReplyLine> = (response, request, context) => {
  const writer = new LineWriter(request, context)
  const { parts, finish, logprobs } = response.choices[0] ?? { parts: [], finish: { reason: "stop" } }
  const calls = parts.flatMap((part) => writer.callsIn(part))
  return writer.lastLine(
    {
      text: joinText(parts, ""),
      thinking: joinReasoning(parts),
      calls,
      images: parts.flatMap(imagesOf),
      logprobs,
    },
    finish,
    response,
  )
}
