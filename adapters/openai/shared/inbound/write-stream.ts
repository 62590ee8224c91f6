import type { StreamFormatter } from "../../../base.js"
import type { ProxyError } from "../../../internal/errors.js"
import { withExtra } from "../../../internal/extra.js"
import type { InternalRequest } from "../../../internal/request.js"
import type { ChunkOf, StreamChunk } from "../../../internal/response.js"
import type { JsonObject } from "../../../util/json.js"
import { sseData } from "../../../wire.js"
import { CHAT } from "../protocol.js"
import { writeUsage } from "../usage.js"
import { writeError } from "./write-error.js"
import { FINGERPRINT } from "./write-head.js"

export type ChoiceChunk = Exclude<StreamChunk, { type: "start" | "annotation" | "end" }>

/** The envelope that chat and completion streams share: one id, a usage chunk if asked for, and `[DONE]`. */
export abstract class ChoiceStreamFormatter implements StreamFormatter {
  readonly contentType = "text/event-stream"
  /** Everything before a chunk's choice, serialised once. */
  #opening = ""
  #closing: string

  constructor(
    protected readonly request: InternalRequest,
    private readonly head: JsonObject,
  ) {
    this.#closing = request.delivery.includeUsage ? '],"usage":null}\n\n' : "]}\n\n"
  }

  protected abstract formatStart(): string
  protected abstract formatChoiceChunk(chunk: ChoiceChunk): string

  formatStreamChunk(chunk: StreamChunk): string {
    if (chunk.type === "end") return this.#formatEnd(chunk)
    if (chunk.type === "annotation") return this.#formatAnnotation(chunk)
    if (chunk.type !== "start") return this.formatChoiceChunk(chunk)
    this.head.system_fingerprint = withExtra(CHAT, {}, chunk.extra).system_fingerprint ?? FINGERPRINT
    this.#opening = `data: ${JSON.stringify(this.head).slice(0, -1)},"choices":[`
    return this.formatStart()
  }

  protected frame(choice: JsonObject): string {
    return this.#opening + JSON.stringify(choice) + this.#closing
  }

  /** NVIDIA Dynamo's clients read the comment. Ordinary SSE parsers need data, and OpenAI's SDK needs a chunk. */
  #formatAnnotation({ name, value }: ChunkOf<"annotation">): string {
    return `event: ${name}\n: ${JSON.stringify(value)}\n${sseData({ ...this.head, choices: [], nvext: { [name]: value } })}`
  }

  #formatEnd({ usage, extra }: ChunkOf<"end">): string {
    if (!this.request.delivery.includeUsage || !usage) return ""
    return sseData(withExtra(CHAT, { ...this.head, choices: [], usage: writeUsage(usage) }, extra))
  }

  formatStreamEnd(): string {
    return "data: [DONE]\n\n"
  }

  formatStreamError(error: ProxyError): string {
    return sseData({ error: writeError(error) })
  }

  keepAlive(): string {
    return ": keep-alive\n\n"
  }
}
