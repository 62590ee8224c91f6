import { setImmediate } from "node:timers/promises"
import type { LlamaContext, LlamaModel } from "node-llama-cpp"
import pLimit from "p-limit"
import { contextOverflow, invalid, ProxyError } from "../../../../adapters/internal/errors.js"
import type { EmbeddingRequest } from "../../../../adapters/internal/request.js"
import type { EmbeddingResponse, Ranking } from "../../../../adapters/internal/response.js"
import { normalised } from "../../../util/vectors.js"
import { checkTokens, type Vocabulary } from "../../prompt/vocabulary.js"
import { fromLlama } from "./failures.js"
import { metadataOf, numberOf } from "./metadata.js"
import { createPoolingContext, nativeContext } from "./native.js"

/** An input is evaluated in one batch, whose working memory grows with the square of the input's length. */
const LARGEST_INPUT = 8192
/** Real text has three to five characters for each token. */
const MAX_CHARACTERS_PER_TOKEN = 32

/** Whether a model turns whole inputs into vectors or scores, and writes no text. */
export function isEncoder(model: LlamaModel): boolean {
  return Boolean(numberOf(model, "ARCH.pooling_type")) || metadataOf(model, "ARCH.attention.causal") === false
}

/** Embeddings and reranking with one loaded model. */
export class Encoder {
  readonly isReranker: boolean
  readonly contextSize: number
  #context?: LlamaContext
  /** The context evaluates one input at a time. */
  readonly #exclusively = pLimit(1)

  constructor(
    private readonly model: LlamaModel,
    private readonly vocabulary: Vocabulary,
    private readonly threads: number,
    configuredSize: number | undefined,
  ) {
    this.isReranker = model.fileInfo.fullTensorInfo?.some(({ name }) => name.startsWith("cls.")) ?? false
    this.contextSize = Math.min(
      model.trainContextSize,
      configuredSize ?? (isEncoder(model) ? LARGEST_INPUT : 2048),
    )
  }

  async embed(
    { inputs, dimensions, truncate }: EmbeddingRequest,
    isCancelled: () => boolean,
  ): Promise<EmbeddingResponse> {
    if (this.isReranker) throw invalid("model", "is a reranker, and gives no embeddings")
    if ((dimensions ?? 0) > this.model.embeddingVectorSize) {
      throw invalid("dimensions", `must be at most ${this.model.embeddingVectorSize} for this model`)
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
    if (text.length <= contextSize * MAX_CHARACTERS_PER_TOKEN) return this.vocabulary.encode(text, false)
    const reason = `${text.length} characters do not fit in the maximum of ${contextSize} tokens`
    throw new ProxyError("context-overflow", `prompt is too long: ${reason}`)
  }

  /** As much of the text's start as fits beside the special tokens. */
  #encodeStart(text: string): number[] {
    const tokens = this.#encode(text.slice(0, this.contextSize * MAX_CHARACTERS_PER_TOKEN))
    return tokens.slice(0, this.contextSize - this.#withSpecialTokens([]).length)
  }

  #withSpecialTokens(tokens: number[]): number[] {
    const { bos, eos, sep, shouldAppendEosToken } = this.model.tokens
    if (this.model.vocabularyType === "wpm") return [bos ?? [], tokens, sep ?? []].flat()
    return [...this.vocabulary.withBos(tokens), ...(shouldAppendEosToken && eos !== null ? [eos] : [])]
  }

  #rerankPrompt(query: string, document: string): number[] {
    const { vocabulary, model } = this
    const template =
      metadataOf(model, "tokenizer.chat_template.rerank") ??
      metadataOf(model, "tokenizer.chat_template_rerank")
    if (typeof template === "string") {
      const texts: Record<string, string> = { "{query}": query, "{document}": document }
      return template
        .split(/(\{query\}|\{document\})/)
        .flatMap((piece) =>
          piece in texts ? this.#encode(texts[piece] as string) : vocabulary.encode(piece, true),
        )
    }
    const { sep, eos } = model.tokens
    const wordPiece = model.vocabularyType === "wpm"
    // llama.cpp gives every token the first segment's embedding, so our importer adds a second vocabulary.
    const offset = numberOf(model, "dragoman.second_segment_offset") ?? 0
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
      checkTokens(tokens, this.vocabulary, "input")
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
    this.#context ??= await fromLlama(
      createPoolingContext(this.model, this.contextSize, this.threads, this.isReranker),
    )
    const context = nativeContext(this.#context)
    context.disposeSequence(0)
    context.initBatch(tokens.length)
    context.addToBatch(0, 0, Uint32Array.from(tokens), Uint32Array.from(tokens.keys()))
    await fromLlama(context.decodeBatch())
    return [...context.getEmbedding(tokens.length)]
  }
}
