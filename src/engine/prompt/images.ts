import { createHash, randomUUID } from "node:crypto"
import { invalid } from "../../../adapters/internal/errors.js"
import type { Part, TextPart } from "../../../adapters/internal/parts.js"
import type { Message } from "../../../adapters/internal/request.js"
import { isImageToken, tokensOfTile } from "../image-tokens.js"
import type { ImageFile, ImageLayout, ImageReader, ImageTile } from "../runner.js"
import { readImageFile } from "./image-file.js"
import type { PromptTokens, Vocabulary } from "./vocabulary.js"

/** A prompt with images. */
export interface MixedPrompt extends PromptTokens {
  /** By the index of each one's first token. */
  tiles: Map<number, ImageTile>
  /** How many tokens reach to the end of the last image. */
  imagesEnd: number
  /** With `<image>` in place of each image. */
  text: string
}

/** Carries one conversation's images through a chat template, each as a marker in the text. */
export class ImageMarkers {
  /** No user's text can hold a marker, since this is new for each request. */
  readonly #name = `image-${randomUUID()}`
  readonly #pattern = new RegExp(`\\(${this.#name}-(\\d+)\\)`, "g")
  readonly #files: ImageFile[] = []

  constructor(private readonly reader: ImageReader) {}

  /** The messages must have been through `transformRequest`, which leaves only the images that can be read. */
  mark(messages: readonly Message[]): Message[] {
    return messages.map((message) => ({
      ...message,
      parts: this.#markParts(message.parts, message.path ?? "messages"),
    }))
  }

  /** Encodes what a chat template rendered. Undefined if that has no image. */
  encodePrompt(rendered: string, vocabulary: Vocabulary): MixedPrompt | undefined {
    const markers = this.#files.length > 0 ? [...rendered.matchAll(this.#pattern)] : []
    if (markers.length === 0) return undefined
    // There is a text before each image, and one after the last.
    const offsets = [0, ...markers.map((marker) => marker.index + marker[0].length)]
    const texts = offsets.map((offset, at) =>
      vocabulary.encodePrompt(rendered.slice(offset, markers[at]?.index), at === 0),
    )
    const images = markers.map(([, index], at) => ({
      file: this.#files[Number(index)] as ImageFile,
      textLength: texts[at]?.tokens.length ?? 0,
    }))
    const layouts = this.reader.layOut(images)
    const prompt = { tokens: [] as number[], tiles: new Map<number, ImageTile>() }
    const starts = texts.map((text, at) => {
      const image = images[at - 1]
      if (image) appendImage(prompt, image.file, layouts[at - 1] as ImageLayout)
      const start = prompt.tokens.length
      for (const token of text.tokens) prompt.tokens.push(token)
      return start
    })
    if (isImageToken(prompt.tokens.at(-1) as number))
      throw invalid("messages", "end in an image, after which this model's chat template puts no text")
    return {
      ...prompt,
      imagesEnd: starts.at(-1) as number,
      text: rendered.replace(this.#pattern, "<image>"),
      tokensBefore(offset) {
        const at = offsets.findLastIndex((start) => start <= offset)
        return (starts[at] ?? 0) + (texts[at]?.tokensBefore(offset - (offsets[at] ?? 0)) ?? 0)
      },
    }
  }

  /** Separate texts get a blank line between them. An image joins the texts beside it with none, as in training. */
  #markParts<Kind extends Part>(parts: readonly Kind[], path: string): (Kind | TextPart)[] {
    const marked: (Kind | TextPart)[] = []
    for (const [at, given] of parts.entries()) {
      const part = this.#markPart(given, path)
      const last = marked.at(-1)
      const isBesideImage = given.type === "media" || parts[at - 1]?.type === "media"
      if (isBesideImage && last?.type === "text" && part.type === "text")
        marked[marked.length - 1] = { type: "text", text: last.text + part.text }
      else marked.push(part)
    }
    return marked
  }

  #markPart<Kind extends Part>(part: Kind, path: string): Kind | TextPart {
    if (part.type === "tool-result") return { ...part, content: this.#markParts(part.content, path) }
    if (part.type !== "media" || part.source.type !== "base64") return part
    const index = this.#files.push(readImageFile(part.source.data, path)) - 1
    return { type: "text", text: `(${this.#name}-${index})` }
  }
}

function appendImage(
  { tokens, tiles }: Pick<MixedPrompt, "tokens" | "tiles">,
  file: ImageFile,
  layout: ImageLayout,
): void {
  const content = createHash("sha256").update(file.bytes)
  for (const piece of layout) {
    if (typeof piece === "number") tokens.push(piece)
    else {
      tiles.set(tokens.length, piece)
      // How an image is cut up depends on the batch size too, which may differ after a restart.
      const digest = content.copy().update(`${piece.length} ${piece.positions}`).digest()
      for (const token of tokensOfTile(piece, digest)) tokens.push(token)
    }
  }
}
