import type { Tokenizer } from "../../llama/tokenizer.js"
import { EmbeddedVocabulary } from "../../model/vocabulary.js"
import { escaperFor } from "../../prompt/escape.js"
import { isImageToken, withZeroWidthBreaks } from "../../prompt/images.js"
import type { ServerClient } from "./client.js"
import { ServerImages } from "./images.js"

/** The embedded tokenizer, on a model that is loaded without its weights, and what talking to the server adds to it. */
export class ServerVocabulary extends EmbeddedVocabulary {
  readonly images?: ServerImages
  /** The spelling of the token that the server puts before a prompt that it gets as text, if it puts one. */
  readonly addedBos: string
  readonly #escape = escaperFor(this.control)

  constructor(tokenizer: Tokenizer, client: ServerClient, readsImages: boolean) {
    super(tokenizer)
    const bos = this.withBos([])
    this.addedBos = bos.map((id) => this.controlText.get(id)).join("")
    this.images = readsImages ? new ServerImages(client, bos.length) : undefined
  }

  override decode(tokens: readonly number[], before?: readonly number[]): string {
    const isText = (token: number): boolean => !isImageToken(token)
    return super.decode(tokens.filter(isText), before?.filter(isText))
  }

  /** The text of an answer's tokens, in which the server finds a control token only where they have one. */
  spell(tokens: readonly number[], before: readonly number[]): string {
    const at = tokens.findIndex((token) => this.controlText.has(token))
    const text = withZeroWidthBreaks(this.#escape(this.decode(at < 0 ? tokens : tokens.slice(0, at), before)))
    const control = tokens[at]
    if (control === undefined) return text
    return text + this.controlText.get(control) + this.spell(tokens.slice(at + 1), [control])
  }
}
