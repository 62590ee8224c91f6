import { ProxyError } from "../internal/errors.js"
import type { OutputPart } from "../internal/parts.js"
import type { Choice, InternalResponse, PartEnding, StreamChunk, TokenLogprob } from "../internal/response.js"
import { assignDefined } from "../util/copy-with.js"

/** The text that a part's deltas add up to. For a tool call, that is its arguments. */
export function streamedTextOf(part: OutputPart): string {
  if (part.type === "native") return ""
  return part.type === "tool-call" ? part.arguments : part.text
}

/** A part with its whole text and the fields from its end. */
export function completePart(
  start: OutputPart,
  body: string,
  { seal, extra, value }: PartEnding,
): OutputPart {
  const part = { ...start }
  if (part.type === "tool-call") part.arguments = body
  else if (part.type !== "native") part.text = body
  return assignDefined(part, { seal, extra, value })
}

interface PartialChoice {
  parts: { start: OutputPart; body: string; ending?: PartEnding }[]
  logprobs: TokenLogprob[]
  finish?: Choice["finish"]
}

/** Collects a stream's chunks into a whole reply. */
export class Fold {
  #head: Omit<InternalResponse, "choices"> = {}
  #choices: PartialChoice[] = []
  #ended = false

  push(chunk: StreamChunk): void {
    if (chunk.type === "annotation") return
    if (chunk.type === "start") {
      this.#head = { id: chunk.id, usage: chunk.usage, extra: chunk.extra }
    } else if (chunk.type === "end") {
      this.#head = { id: this.#head.id, usage: chunk.usage, extra: chunk.extra ?? this.#head.extra }
      this.#ended = true
    } else {
      this.#choices[chunk.choice] ??= { parts: [], logprobs: [] }
      const choice = this.#choices[chunk.choice] as PartialChoice
      if ("logprobs" in chunk) for (const token of chunk.logprobs ?? []) choice.logprobs.push(token)
      if (chunk.type === "finish") choice.finish = chunk.finish
      else if (chunk.type === "part-start") choice.parts[chunk.index] = { start: chunk.part, body: "" }
      else {
        const part = choice.parts[chunk.index]
        if (part && chunk.type === "part-delta") part.body += chunk.delta
        if (part && chunk.type === "part-end") part.ending = chunk
      }
    }
  }

  result(): InternalResponse {
    if (!this.#ended) throw incompleteReplyError()
    const choices = [...this.#choices].map((choice): Choice => {
      if (!choice?.finish) throw incompleteReplyError()
      return {
        parts: choice.parts.map(({ start, body, ending }) => completePart(start, body, ending ?? {})),
        finish: choice.finish,
        logprobs: choice.logprobs.length > 0 ? choice.logprobs : undefined,
      }
    })
    const { id, usage, extra } = this.#head
    return { choices, id, usage, extra }
  }
}

export function incompleteReplyError(): ProxyError {
  return new ProxyError("upstream", "The model's reply stopped before it was finished")
}

export function fold(chunks: Iterable<StreamChunk>): InternalResponse {
  const folded = new Fold()
  for (const chunk of chunks) folded.push(chunk)
  return folded.result()
}
