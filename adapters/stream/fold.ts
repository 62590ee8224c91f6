import { ProxyError } from "../internal/errors.js"
import type { OutputPart } from "../internal/parts.js"
import type {
  Choice,
  ChunkOf,
  InternalResponse,
  PartEnding,
  StreamChunk,
  TokenLogprob,
} from "../internal/response.js"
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
  #start?: ChunkOf<"start">
  #choices: PartialChoice[] = []
  #end?: ChunkOf<"end">

  push(chunk: StreamChunk): void {
    if (chunk.type === "start") this.#start = chunk
    else if (chunk.type === "end") this.#end = chunk
    else if (chunk.type !== "annotation") {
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
    if (!this.#end) throw incompleteReplyError()
    const choices = [...this.#choices].map((choice): Choice => {
      if (!choice?.finish) throw incompleteReplyError()
      return {
        parts: choice.parts.map(({ start, body, ending }) => completePart(start, body, ending ?? {})),
        finish: choice.finish,
        logprobs: choice.logprobs.length > 0 ? choice.logprobs : undefined,
      }
    })
    return {
      choices,
      id: this.#start?.id,
      usage: this.#end.usage,
      extra: this.#end.extra ?? this.#start?.extra,
    }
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
