import { createHash } from "node:crypto"
import { imageDimensionsFromData } from "image-dimensions"
import { LRUCache } from "lru-cache"
import { invalid, ProxyError } from "../../../../adapters/internal/errors.js"
import type { MediaPart, MediaSource } from "../../../../adapters/internal/parts.js"
import type { Message } from "../../../../adapters/internal/request.js"
import type { ImageReader, PromptImage } from "../../prompt/vocabulary.js"
import type { ServerClient } from "./client.js"

const LIMITS = { count: 100, bytes: 20e6, pixels: 50e6, aspectRatio: 200 }
/** How PNG, JPEG and GIF files start, in base64. A client's own word on the type is often wrong. */
const READABLE = /^\s*(iVBORw|\/9j\/|R0lGOD)/

function readableData({ kind, source }: MediaPart): string | undefined {
  return kind === "image" && source.type === "base64" && READABLE.test(source.data) ? source.data : undefined
}

/** Reads only the header. A small file can claim billions of pixels, for which the decoder would find memory. */
function checkSize(file: Buffer, path: string): void {
  const tooLarge = (reason: string): ProxyError =>
    new ProxyError("too-large", `${path}: an image ${reason}`, { param: path })
  if (file.length > LIMITS.bytes)
    throw tooLarge(`has ${file.length} bytes, and a local model takes at most ${LIMITS.bytes / 1e6} MB`)
  const { width = 0, height = 0 } = imageDimensionsFromData(file) ?? {}
  if (width * height === 0) throw invalid(path, "an image is damaged: its size cannot be read")
  const size = `has ${width} × ${height} pixels`
  if (width * height > LIMITS.pixels)
    throw tooLarge(`${size}, and a local model takes at most ${LIMITS.pixels / 1e6} million`)
  if (Math.max(width / height, height / width) > LIMITS.aspectRatio)
    throw invalid(
      path,
      `an image ${size}, and may be at most ${LIMITS.aspectRatio} times as long as it is wide`,
    )
}

/** Checks a request's images, and learns from llama-server how many positions each takes. */
export class ServerImages implements ImageReader {
  readonly #prepared = new WeakMap<MediaSource, PromptImage>()
  /** By an image's digest. Each turn of a conversation sends its images again. */
  readonly #lengths = new LRUCache<string, number>({ max: 4096 })

  constructor(
    private readonly client: ServerClient,
    /** What the server puts before any prompt. */
    private readonly bosLength: number,
  ) {}

  canRead(part: MediaPart): boolean {
    return readableData(part) !== undefined
  }

  /** The part's messages must have been through `prepare`. */
  imageOf({ source }: MediaPart): PromptImage {
    return this.#prepared.get(source) as PromptImage
  }

  async prepare(messages: readonly Message[]): Promise<void> {
    const found = messages.flatMap(({ parts, path = "messages" }) =>
      parts
        .flatMap((part) => (part.type === "tool-result" ? part.content : [part]))
        .filter((part) => part.type === "media")
        .map((part) => ({ source: part.source, data: readableData(part), path })),
    )
    const images = found.filter(({ data }) => data !== undefined)
    if (images.length > LIMITS.count)
      throw invalid(
        "messages",
        `hold ${images.length} images, and a local model takes at most ${LIMITS.count}`,
      )
    for (const { source, data = "", path } of images) this.#prepared.set(source, await this.#read(data, path))
  }

  async #read(given: string, path: string): Promise<PromptImage> {
    const file = Buffer.from(given, "base64")
    checkSize(file, path)
    // llama-server's decoder stops at a line break, and at base64url's two characters.
    const data = file.toString("base64")
    const digest = createHash("sha256").update(file).digest("hex")
    const length = this.#lengths.get(digest) ?? (await this.#measure(data, path))
    this.#lengths.set(digest, length)
    return { data, id: -1 - Number.parseInt(digest.slice(0, 12), 16), length }
  }

  /** The server decodes the file for this, but does not run its encoder. */
  async #measure(data: string, path: string): Promise<number> {
    const content = [{ type: "image_url", image_url: { url: `data:image/png;base64,${data}` } }]
    const body = { messages: [{ role: "user", content }] }
    const counted = await this.client
      .json<{ input_tokens: number }>("/v1/chat/completions/input_tokens", body)
      .catch((error: Error) => {
        throw /Failed to load image/.test(error.message) ? invalid(path, "an image is damaged") : error
      })
    return counted.input_tokens - this.bosLength
  }
}
