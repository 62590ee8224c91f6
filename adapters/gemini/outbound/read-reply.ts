import type { Candidate, GenerateContentResponse, LogprobsResultCandidate, Part } from "@google/genai"
import { ProxyError } from "../../internal/errors.js"
import { extraOf } from "../../internal/extra.js"
import type { FinishReason, TokenProbability } from "../../internal/response.js"
import { spelling } from "../../internal/spelling.js"
import type { ResolvedTarget } from "../../provider.js"
import type { ChoiceWriter, OpenPart } from "../../stream/choice-writer.js"
import type { ReplyWriter } from "../../stream/reply-writer.js"
import type { EventReader } from "../../stream/stream-parser.js"
import { type JsonObject, omit } from "../../util/json.js"
import { GEMINI, THOUGHT } from "../protocol.js"
import { readUsage } from "../usage.js"
import { addPartialArg } from "./read-partial-args.js"

/** Gemini has a dozen finish reasons for an answer that it blocked. */
const BLOCKED = /SAFETY|RECITATION|BLOCKLIST|PROHIBITED|SPII|LANGUAGE|ARMOR/

/** The model gave up, mostly on a tool call that it wrote wrongly. Another try often works. */
const FAILED = /MALFORMED|UNEXPECTED_TOOL_CALL|TOO_MANY_TOOL_CALLS|MISSING_THOUGHT_SIGNATURE|^OTHER$/

function reasonOf(name: string): FinishReason {
  return name === "MAX_TOKENS" ? "length" : BLOCKED.test(name) ? "content-filter" : "stop"
}

const readToken = ({ token = "", logProbability = 0 }: LogprobsResultCandidate): TokenProbability => ({
  token,
  logprob: logProbability,
})

class CandidateReader {
  #fields: JsonObject = {}
  #reason?: string
  #called = false
  /** A call whose arguments come in pieces. */
  #call?: { open: OpenPart; args: JsonObject }

  constructor(
    private readonly choice: ChoiceWriter,
    private readonly issuer: string,
  ) {}

  /** Whether the finish reason means failure. A complete call to an undeclared tool does not: the client can reject it. */
  get gaveUp(): boolean {
    const reason = this.#reason ?? ""
    return FAILED.test(reason) && (reason.includes("MALFORMED") || !this.#called)
  }

  read({ content, finishReason, logprobsResult, index: _, ...fields }: Candidate): void {
    const { chosenCandidates, topCandidates } = logprobsResult ?? {}
    this.choice.addLogprobs(
      chosenCandidates?.map((token, at) => ({
        ...readToken(token),
        top: (topCandidates?.[at]?.candidates ?? []).map(readToken),
      })),
    )
    for (const part of content?.parts ?? []) this.#part(part)
    Object.assign(this.#fields, fields)
    this.#reason = finishReason || this.#reason
    if (!this.#reason) return
    const reason = reasonOf(this.#reason)
    const spellings = { finish: spelling({ finishReason: this.#reason }, reason) }
    this.choice.finish = { reason, extra: extraOf(GEMINI, this.#fields, { spellings }) }
  }

  /** Ends the open call, with the arguments that have arrived so far. */
  flush(): void {
    if (!this.#call) return
    this.choice.append(this.#call.open, JSON.stringify(this.#call.args))
    this.choice.close(this.#call.open)
    this.#call = undefined
  }

  #part(part: Part): void {
    const { choice } = this
    const { text, thought, thoughtSignature, functionCall, ...others } = part
    const seal = thoughtSignature ? { ...THOUGHT, issuer: this.issuer, data: thoughtSignature } : undefined
    const [native] = Object.keys(others)
    if (functionCall) {
      const { id, name, args, partialArgs = [], willContinue } = functionCall
      if (name) {
        this.#called = true
        this.flush()
        this.#call = {
          open: choice.openCall({ id, name, seal, extra: extraOf(GEMINI, others) }),
          args: args ?? {},
        }
      }
      for (const piece of partialArgs) if (this.#call) addPartialArg(this.#call.args, piece)
      if (!willContinue) this.flush()
    } else if (native && text === undefined) choice.close(choice.openNative(GEMINI, native, { ...part }))
    else {
      const type = thought ? "reasoning" : "text"
      if (thought && text) choice.currentText(type).ending.extra = { protocol: GEMINI, fields: {} }
      choice.write(type, text)
      if (seal) choice.seal(type, seal)
    }
  }
}

export function createEventReader(reply: ReplyWriter, { issuer }: ResolvedTarget): EventReader {
  const readers: CandidateReader[] = []
  return {
    read(event) {
      const {
        candidates = [],
        usageMetadata,
        promptFeedback,
        responseId,
      } = event as Partial<GenerateContentResponse>
      reply.start({ id: responseId })
      for (const candidate of candidates) {
        const index = candidate.index ?? 0
        const reader = readers[index] ?? new CandidateReader(reply.choice(index), issuer)
        readers[index] = reader
        reader.read(candidate)
        // Gemini's own clients get the finish reason itself, and know what to do with it.
        if (reply.client !== GEMINI && reader.gaveUp)
          throw new ProxyError("upstream", `The provider gave up on the answer (${candidate.finishReason})`)
      }
      if (promptFeedback?.blockReason) reply.choice().finish = { reason: "content-filter" }
      reply.usage = (usageMetadata && readUsage(usageMetadata)) ?? reply.usage
      reply.extra = extraOf(GEMINI, {
        ...reply.extra?.fields,
        ...omit(event, ["candidates", "usageMetadata", "modelVersion", "responseId"]),
      })
    },
    flush() {
      for (const reader of readers) reader?.flush()
    },
  }
}
