import type {
  LogprobsResult,
  LogprobsResultCandidate,
  LogprobsResultTopCandidates,
  Part as WirePart,
} from "@google/genai"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { OutputPart, Seal } from "../../internal/parts.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Finish, FinishReason, TokenLogprob, TokenProbability } from "../../internal/response.js"
import { replayFinish } from "../../internal/response.js"
import { isSealOf, PendingReasoning, writeSeal } from "../../seals/seals.js"
import { replyArguments } from "../../shared/history.js"
import { assignDefined } from "../../util/copy-with.js"
import { randomId } from "../../util/ids.js"
import { verbatim } from "../../util/vendor-types.js"
import { GEMINI, THOUGHT } from "../protocol.js"
import type { Candidate, FinishName, ReplyHead } from "../types.js"

// What streamed and unary Gemini replies share.

const FINISH_NAMES: Record<FinishReason, FinishName> = {
  stop: "STOP",
  "tool-calls": "STOP",
  length: "MAX_TOKENS",
  "content-filter": "SAFETY",
}

export function replyHead(request: InternalRequest): ReplyHead {
  return { modelVersion: request.model, responseId: randomId("") }
}

function writeToken({ token, logprob }: TokenProbability): LogprobsResultCandidate {
  return { token, logProbability: logprob }
}

function writeLogprobsResult(tokens: TokenLogprob[]): LogprobsResult {
  return {
    chosenCandidates: tokens.map(writeToken),
    topCandidates: tokens.map(
      ({ top }): LogprobsResultTopCandidates => ({ candidates: top.map(writeToken) }),
    ),
  }
}

export function writeCandidate(
  index: number,
  parts: WirePart[],
  logprobs?: TokenLogprob[],
  finish?: Finish,
): Candidate {
  const candidate: Candidate = {
    content: { role: "model", parts },
    finishReason: finish && FINISH_NAMES[finish.reason],
    index,
    logprobsResult: logprobs && writeLogprobsResult(logprobs),
  }
  return withExtra(GEMINI, assignDefined(candidate, finish && replayFinish(GEMINI, finish)), finish?.extra)
}

/**
 * Writes one candidate's parts. Gemini's clients send signatures back but not thoughts, so thoughts go in a
 * capsule in the signature of a later part.
 */
export class PartWriter {
  readonly #reasoning = new PendingReasoning()

  constructor(private readonly losses: Losses) {}

  /** A wire part for some of an internal part's text. */
  delta(type: OutputPart["type"], text: string, seal?: Seal): WirePart {
    return type === "reasoning" ? { text, thought: true } : { text, thoughtSignature: this.#signature(seal) }
  }

  /** The wire parts that complete a finished part. `unsent` is the text that no delta has carried. */
  finishPart(part: OutputPart, unsent: string): WirePart[] {
    if (part.type === "native") return part.protocol === GEMINI ? [verbatim(part.value)] : []
    if (part.type === "tool-call") {
      const functionCall: WirePart["functionCall"] = {
        id: part.id,
        name: part.name,
        args: replyArguments(part, this.losses),
      }
      return [
        withExtra<WirePart>(
          GEMINI,
          { functionCall, thoughtSignature: this.#signature(part.seal) },
          part.extra,
        ),
      ]
    }
    const seal = part.type === "refusal" ? undefined : part.seal
    if (part.type !== "reasoning") return unsent || seal ? [this.delta(part.type, unsent, seal)] : []
    if (isSealOf(seal, THOUGHT))
      return [{ text: unsent, thought: true, thoughtSignature: this.#signature(seal) }]
    // Gemini's own thoughts go in no capsule: it does not need them back, and its signatures must reach its
    // clients unchanged.
    if ((part.text || seal) && part.extra?.protocol !== GEMINI) this.#reasoning.add(part.text, seal)
    return unsent ? [this.delta(part.type, unsent)] : []
  }

  /** An empty part to carry thinking that no later part has carried. */
  flush(): WirePart[] {
    const thoughtSignature = this.#signature(undefined)
    return thoughtSignature ? [{ text: "", thoughtSignature }] : []
  }

  #signature(seal: Seal | undefined): string | undefined {
    const contents = this.#reasoning.take(seal)
    return contents && writeSeal(contents, THOUGHT, this.losses)
  }
}
