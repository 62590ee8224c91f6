import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { OutputPart, Seal } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Finish, FinishReason, TokenChance, TokenLogprob } from "../../internal/response.js"
import { Courier, isSealOf, writeSeal } from "../../seals/seals.js"
import { replyArguments } from "../../shared/history.js"
import { randomId } from "../../util/ids.js"
import type { JsonObject } from "../../util/json.js"
import { GEMINI, THOUGHT } from "../protocol.js"

// What streamed and unary Gemini replies share.

const FINISH_NAMES: Record<FinishReason, string> = {
  stop: "STOP",
  "tool-calls": "STOP",
  length: "MAX_TOKENS",
  "content-filter": "SAFETY",
}

export function replyHead(request: InternalRequest): JsonObject {
  return { modelVersion: request.model, responseId: randomId("") }
}

export function writeCandidate(
  index: number,
  parts: JsonObject[],
  logprobs?: TokenLogprob[],
  finish?: Finish,
): JsonObject {
  const chance = ({ token, logprob }: TokenChance): JsonObject => ({ token, logProbability: logprob })
  const logprobsResult = logprobs && {
    chosenCandidates: logprobs.map(chance),
    topCandidates: logprobs.map(({ top }) => ({ candidates: top.map(chance) })),
  }
  const candidate = {
    content: { role: "model", parts },
    finishReason: finish && FINISH_NAMES[finish.reason],
    index,
    logprobsResult,
  }
  return withExtra(GEMINI, candidate, finish?.extra)
}

/** Writes one candidate's parts. Gemini's clients send signatures back but not thoughts, so a later part carries those. */
export class PartWriter {
  readonly #courier = new Courier()

  constructor(private readonly losses: Losses) {}

  /** A piece of a part's text. */
  piece(type: OutputPart["type"], text: string, seal?: Seal): JsonObject {
    return type === "reasoning" ? { text, thought: true } : { text, thoughtSignature: this.#signature(seal) }
  }

  /** What is left to say of a finished part, `unsent` being the text that has not gone out in pieces. */
  rest(part: OutputPart, unsent: string): JsonObject[] {
    if (part.type === "native") return part.protocol === GEMINI ? [part.value] : []
    if (part.type === "tool-call") {
      const functionCall = { id: part.id, name: part.name, args: replyArguments(part, this.losses) }
      return [withExtra(GEMINI, { functionCall, thoughtSignature: this.#signature(part.seal) }, part.extra)]
    }
    const seal = part.type === "refusal" ? undefined : part.seal
    if (part.type !== "reasoning") return unsent || seal ? [this.piece(part.type, unsent, seal)] : []
    if (isSealOf(seal, THOUGHT))
      return [{ text: unsent, thought: true, thoughtSignature: this.#signature(seal) }]
    // Gemini does not need its own thoughts back, and its signatures must reach its own clients bare.
    if ((part.text || seal) && part.extra?.protocol !== GEMINI) this.#courier.add(part.text, seal)
    return unsent ? [this.piece(part.type, unsent)] : []
  }

  /** Thinking that nothing followed. */
  leftover(): JsonObject[] {
    const thoughtSignature = this.#signature(undefined)
    return thoughtSignature ? [{ text: "", thoughtSignature }] : []
  }

  #signature(seal: Seal | undefined): string | undefined {
    const contents = this.#courier.take(seal)
    return contents && writeSeal(contents, THOUGHT, this.losses)
  }
}
