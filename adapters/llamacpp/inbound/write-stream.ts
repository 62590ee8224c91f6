import type { StreamFormatter } from "../../base.js"
import type { ProxyError } from "../../internal/errors.js"
import type { InternalRequest } from "../../internal/request.js"
import type { ChunkOf, StreamChunk } from "../../internal/response.js"
import { sseData } from "../../wire.js"
import { errorResponse } from "./write-error.js"
import { closing, piece } from "./write-reply.js"

export class LlamaCppStreamFormatter implements StreamFormatter {
  readonly contentType = "text/event-stream"
  readonly #finishes: ChunkOf<"finish">[] = []
  readonly #thoughts = new Set<string>()

  constructor(private readonly request: InternalRequest) {}

  formatStreamChunk(chunk: StreamChunk): string {
    if (chunk.type === "finish") this.#finishes.push(chunk)
    if (chunk.type === "part-start" && chunk.part.type !== "text")
      this.#thoughts.add(`${chunk.choice} ${chunk.index}`)
    if (chunk.type === "part-delta" && !this.#thoughts.has(`${chunk.choice} ${chunk.index}`))
      return sseData(piece(chunk.choice, chunk.delta, chunk.logprobs))
    if (chunk.type !== "end") return ""
    return this.#finishes
      .map(({ choice, finish, logprobs }) =>
        sseData({ ...piece(choice, "", logprobs), ...closing(finish, chunk.usage, this.request.model) }),
      )
      .join("")
  }

  formatStreamEnd(): string {
    return ""
  }

  formatStreamError(error: ProxyError): string {
    return sseData(errorResponse(error).body)
  }

  keepAlive(): string {
    return ": keep-alive\n\n"
  }
}
