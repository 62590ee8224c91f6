import { setImmediate } from "node:timers/promises"
import pLimit from "p-limit"
import { contextOverflow, invalid, ProxyError } from "../../../adapters/internal/errors.js"
import type { EmbeddingRequest } from "../../../adapters/internal/request.js"
import type { EmbeddingResponse, Ranking } from "../../../adapters/internal/response.js"
import { normalised } from "../../util/vectors.js"
import { Context } from "../llama/context.js"
import type { CpuThreads } from "../llama/threads.js"
import { encoderParams, encoderWindow } from "../model/context-params.js"
import type { LoadedModel } from "../model/load.js"
import { checkTokens } from "../prompt/vocabulary.js"

/** Real text has three to five characters for each token. */
const MAX_CHARACTERS_PER_TOKEN = 32

/** Embeddings and reranking with one loaded model. */
export class Encoder {
  readonly isReranker: boolean
  readonly contextSize: number
  #context?: Context
  /** The context evaluates one input at a time. */
  readonly #exclusively = pLimit(1)

  constructor(
    private readonly model: LoadedModel,
    private readonly threads: CpuThreads,
    configuredSize: number | undefined,
  ) {
    this.isReranker = model.file.isReranker
    this.contextSize = encoderWindow(model.file, configuredSize)
  }

  async embed(
    { inputs, dimensions, truncate }: EmbeddingRequest,
    isCancelled: () => boolean,
  ): Promise<EmbeddingResponse> {
    if (this.isReranker) throw invalid("model", "is a reranker, and gives no embeddings")
    if ((dimensions ?? 0) > this.model.native.width) {
      throw invalid("dimensions", `must be at most ${this.model.native.width} for this model`)
    }
    const prompts = await this.#tokenizeAll(inputs, isCancelled, (input) => {
      if (typeof input !== "string") return truncate ? input.slice(0, this.contextSize) : input
      return this.#withSpecialTokens(truncate ? this.#encodeStart(input) : this.#encode(input))
    })
    const pooled = await this.#evaluateAll(prompts, isCancelled)
    return {
      vectors: pooled.map((vector) => normalised(vector.slice(0, dimensions))),
      inputTokens: prompts.flat().length,
    }
  }

  async rerank(query: string, documents: readonly string[], isCancelled: () => boolean): Promise<Ranking> {
    if (!this.isReranker) throw invalid("model", "is not a reranker")
    const prompts = await this.#tokenizeAll(documents, isCancelled, (document) =>
      this.#rerankPrompt(query, document),
    )
    const pooled = await this.#evaluateAll(prompts, isCancelled)
    return { scores: pooled.map(([score = 0]) => score), inputTokens: prompts.flat().length }
  }

  async warmUp(): Promise<void> {
    await this.#evaluate(this.#withSpecialTokens(this.#encode("Hello")))
  }

  /** Tokenizing blocks the event loop, so a text that cannot fit is refused without it. */
  #encode(text: string): number[] {
    const { contextSize } = this
    if (text.length <= contextSize * MAX_CHARACTERS_PER_TOKEN)
      return this.model.vocabulary.encode(text, false)
    const reason = `${text.length} characters do not fit in the maximum of ${contextSize} tokens`
    throw new ProxyError("context-overflow", `prompt is too long: ${reason}`)
  }

  /** As much of the text's start as fits beside the special tokens. */
  #encodeStart(text: string): number[] {
    const tokens = this.#encode(text.slice(0, this.contextSize * MAX_CHARACTERS_PER_TOKEN))
    return tokens.slice(0, this.contextSize - this.#withSpecialTokens([]).length)
  }

  #withSpecialTokens(tokens: number[]): number[] {
    const { special, addsEos, isWordPiece } = this.model.native.tokenizer
    const { bos, eos, sep } = special
    if (isWordPiece) return [bos ?? [], tokens, sep ?? []].flat()
    return [...this.model.vocabulary.withBos(tokens), ...(addsEos && eos !== undefined ? [eos] : [])]
  }

  #rerankPrompt(query: string, document: string): number[] {
    const { vocabulary, file, native } = this.model
    const template =
      file.value("tokenizer.chat_template.rerank") ?? file.value("tokenizer.chat_template_rerank")
    if (typeof template === "string") {
      const texts: Record<string, string> = { "{query}": query, "{document}": document }
      return template
        .split(/(\{query\}|\{document\})/)
        .flatMap((piece) =>
          piece in texts ? this.#encode(texts[piece] as string) : vocabulary.encode(piece, true),
        )
    }
    const { sep, eos } = native.tokenizer.special
    const wordPiece = native.tokenizer.isWordPiece
    // llama.cpp gives every token the first segment's embedding, so our importer adds a second vocabulary.
    const offset = file.number("dragoman.second_segment_offset") ?? 0
    const second = [
      wordPiece ? [] : (sep ?? []),
      this.#encode(document),
      (wordPiece ? sep : eos) ?? [],
    ].flat()
    return [...this.#withSpecialTokens(this.#encode(query)), ...second.map((token) => token + offset)]
  }

  /** Checks every input before any is evaluated. Other requests get their turn between two inputs. */
  async #tokenizeAll<Input>(
    inputs: readonly Input[],
    isCancelled: () => boolean,
    tokenize: (input: Input) => number[],
  ): Promise<number[][]> {
    const prompts: number[][] = []
    for (const input of inputs) {
      if (isCancelled()) break
      const tokens = tokenize(input)
      if (tokens.length === 0) throw invalid("input", "holds an empty text")
      if (tokens.length > this.contextSize) throw contextOverflow(tokens.length, this.contextSize)
      checkTokens(tokens, this.model.vocabulary, "input")
      prompts.push(tokens)
      await setImmediate()
    }
    return prompts
  }

  async #evaluateAll(prompts: readonly number[][], isCancelled: () => boolean): Promise<number[][]> {
    const vectors: number[][] = []
    for (const tokens of prompts) {
      if (isCancelled()) break
      // Requests take turns input by input, so a long one does not hold up a short one.
      vectors.push(await this.#exclusively(() => this.#evaluate(tokens)))
    }
    return vectors
  }

  async #evaluate(tokens: readonly number[]): Promise<number[]> {
    const { native, file } = this.model
    const params = encoderParams(file, this.contextSize)
    this.#context ??= await Context.create(native, { params, threads: this.threads })
    this.#context.memory.remove(0)
    const { batchSize } = this.#context
    for (let position = 0; position < tokens.length; position += batchSize) {
      const part = tokens.slice(position, position + batchSize)
      await this.#context.start([{ sequenceId: 0, position, tokens: part, outputs: part.length }])
    }
    return [...(await this.#context.embedding(this.isReranker ? native.scoreCount : native.width))]
  }
}
