import { randomUUID } from "node:crypto"
import type { Losses } from "../../../adapters/internal/losses.js"
import type { ContentPart, Part } from "../../../adapters/internal/parts.js"
import type { Message } from "../../../adapters/internal/request.js"
import { splitAtBreaks } from "./escape.js"
import type { ImageReader, PromptImage, Vocabulary } from "./vocabulary.js"

/** A prompt with images. There is a text before each image, and one after the last. */
export interface MixedPrompt {
  texts: string[]
  images: PromptImage[]
}

export const isImageToken = (token: number): boolean => token < 0

/**
 * llama-server takes a prompt with images only as text, in which it finds every control token. A zero-width space
 * inside a token's spelling keeps it text.
 */
export function withZeroWidthBreaks(text: string): string {
  return splitAtBreaks(text).join("\u200B")
}

/** Carries one conversation's images through a chat template, each as a marker in the text. */
export class ImageMarkers {
  /** No user's text can hold a marker, since this is new for each request. */
  readonly #name = `image-${randomUUID()}`
  readonly #pattern = new RegExp(`\\(${this.#name}-(\\d+)\\)`, "g")
  readonly #images: PromptImage[] = []

  constructor(private readonly reader: ImageReader) {}

  get isEmpty(): boolean {
    return this.#images.length === 0
  }

  mark(messages: readonly Message[]): Message[] {
    const markPart = (part: Part): Part => {
      if (part.type === "media") return this.#markContent(part)
      if (part.type !== "tool-result") return part
      return { ...part, content: part.content.map((item) => this.#markContent(item)) }
    }
    return messages.map((message) => ({ ...message, parts: message.parts.map(markPart) }))
  }

  /** Cuts a rendered prompt at its markers. */
  split(rendered: string, losses: Losses): MixedPrompt {
    if (splitAtBreaks(rendered).length > 1) losses.add("messages", "changed", "control-text")
    const pieces = withZeroWidthBreaks(rendered).split(this.#pattern)
    return {
      texts: pieces.filter((_, at) => at % 2 === 0),
      images: pieces
        .filter((_, at) => at % 2 === 1)
        .map((index) => this.#images[Number(index)] as PromptImage),
    }
  }

  #markContent(part: ContentPart): ContentPart {
    if (part.type !== "media") return part
    const index = this.#images.push(this.reader.imageOf(part)) - 1
    return { type: "text", text: `(${this.#name}-${index})` }
  }
}

export function encodeMixedPrompt({ texts, images }: MixedPrompt, vocabulary: Vocabulary): number[] {
  const bosLength = vocabulary.withBos([]).length
  return texts.flatMap((text, at) => {
    const { tokens } = vocabulary.encodePrompt(text)
    const image = images[at - 1]
    return image ? [...Array<number>(image.length).fill(image.id), ...tokens.slice(bosLength)] : tokens
  })
}
