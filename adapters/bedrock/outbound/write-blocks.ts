import { VENDOR as ANTHROPIC } from "../../anthropic/protocol.js"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { CacheHint, MediaPart, Part, ReasoningPart, ToolResultPart } from "../../internal/parts.js"
import { argumentsObject } from "../../shared/history.js"
import { textToBase64 } from "../../util/base64.js"
import { shortHash } from "../../util/ids.js"
import { verbatim } from "../../util/vendor-types.js"
import { formatOf } from "../media.js"
import { BEDROCK } from "../protocol.js"
import type { Block, CachePoint } from "../types.js"
import { isPdf, withPdfsAfterResults } from "./pdfs.js"

const LONGEST_ID = 64
const LONGEST_NAME = 180

function toolUseId(id: string): string {
  return id.length > LONGEST_ID ? `call_${shortHash(id)}` : id
}

function writeReasoning({ text, seal }: ReasoningPart): Block {
  if (seal?.kind !== "redacted")
    return { reasoningContent: { reasoningText: { text, signature: seal?.data } } }
  return {
    reasoningContent: { redactedContent: seal.issuer === ANTHROPIC ? textToBase64(seal.data) : seal.data },
  }
}

function hintOf(part: Part): CacheHint | undefined {
  return (
    part.cache ??
    (part.type === "tool-result" ? part.content.findLast(({ cache }) => cache)?.cache : undefined)
  )
}

/** Writes the blocks of one request, in order. */
export class BlockWriter {
  readonly #documentNames = new Set<string>()

  constructor(
    /** Absent if the model has no prompt cache. */
    private readonly cachePoint: ((hint: CacheHint) => CachePoint) | undefined,
    private readonly errorResults: boolean | undefined,
    private readonly citesPdfs: boolean,
    private readonly losses: Losses,
  ) {}

  write(parts: readonly Part[], path: string): Block[] {
    const blocks: Block[] = []
    for (const part of this.citesPdfs ? withPdfsAfterResults(parts) : parts) {
      const [block, hint] = [this.#block(part, path), hintOf(part)]
      if (block) blocks.push(block)
      if (hint) this.mark(blocks, hint)
    }
    // Bedrock refuses a document in a message that has no text.
    if (blocks.some(({ document }) => document) && !blocks.some(({ text }) => text))
      blocks.push({ text: "See the attachment." })
    return blocks
  }

  /** Adds a cache point, unless it would follow thinking or a document that is no PDF. Bedrock refuses those. */
  mark(blocks: Block[], hint: CacheHint): void {
    const last = blocks.at(-1)
    if (!this.cachePoint || last?.cachePoint) return
    if (!last || last.reasoningContent || (last.document && last.document.format !== "pdf"))
      this.losses.add("cache_control", "ignored", "cache-hint")
    else blocks.push(this.cachePoint(hint))
  }

  #block(part: Part, path: string): Block | undefined {
    switch (part.type) {
      case "native":
        return verbatim(part.value)
      case "text":
      case "refusal":
        return part.text ? { text: part.text } : undefined
      case "media":
        return this.#media(part)
      case "reasoning":
        return writeReasoning(part)
      case "tool-call": {
        const input = argumentsObject(part, path, this.losses)
        return { toolUse: { toolUseId: toolUseId(part.id), name: part.name, input } }
      }
      case "tool-result":
        return this.#result(part, path)
    }
  }

  #result({ callId, content: parts, isError }: ToolResultPart, path: string): Block {
    const content = parts.flatMap((part) => this.#block(part, path) ?? [])
    // Bedrock refuses an error that has no content.
    if (isError && content.length === 0) content.push({ text: "The tool failed." })
    const status = isError && this.errorResults ? "error" : undefined
    return { toolResult: { toolUseId: toolUseId(callId), content: verbatim(content), status } }
  }

  #media(part: MediaPart): Block {
    const { kind, source, filename, extra } = part
    const name = kind === "document" ? this.#documentName(filename) : undefined
    const bytes = source.type === "base64" ? source.data : undefined
    const citations = this.citesPdfs && isPdf(part) ? { enabled: true } : undefined
    return verbatim({
      [kind]: withExtra<object>(
        BEDROCK,
        { format: formatOf(part), name, source: { bytes }, citations },
        extra,
      ),
    })
  }

  /** A name may hold only letters, digits, single spaces, hyphens and brackets, and no two may be the same. */
  #documentName(filename = ""): string {
    const plain =
      filename
        .replace(/[^a-z\d()[\]-]+/gi, " ")
        .slice(0, LONGEST_NAME)
        .trim() || "document"
    const name = this.#documentNames.has(plain) ? `${plain} (${this.#documentNames.size + 1})` : plain
    this.#documentNames.add(name)
    return name
  }
}
