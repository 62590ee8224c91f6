import { byteLength, type EncodedTensor } from "../../../src/models/import/gguf-writer.js"
import { quantizeQ8 } from "../../../src/models/import/quantize.js"
import { Random } from "../random.js"
import type { Shape } from "./shapes.js"
import { CHAIN_LENGTH, type Word } from "./vocabulary.js"

// The embeddings and the output matrix decide all that a stand-in writes. Embeddings are so large that the layers
// hardly change them, so the output matrix sees the last token's embedding and nothing else.

/** The size of each element of an embedding. */
export const EMBEDDING_SIZE = 1000

type Triple<T> = [T, T, T]

/** The logits of a word's three successors. At temperature 1 they are drawn 74%, 16% and 10% of the time. */
const LOGITS: Triple<number> = [26, 24.5, 24]
/** The standard deviation of the logits of the tokens that are not words. */
const BACKGROUND_LOGIT = 2
const BACKGROUND_ROWS = 4096
const ROWS_IN_A_PIECE = 1024

/** A vector of 1 and -1, which RMS normalization leaves as it is. */
function randomSigns(width: number, random: Random): Int8Array {
  const signs = new Int8Array(width)
  for (let at = 0; at < width; at++) signs[at] = random.below(2) * 2 - 1
  return signs
}

function dot(left: Int8Array, right: Int8Array): number {
  let sum = 0
  for (let at = 0; at < left.length; at++) sum += (left[at] as number) * (right[at] as number)
  return sum
}

/** The weighted sum of some vectors, as a row of Q8_0. */
function quantizedSum(vectors: Int8Array[], weights: number[]): Uint8Array {
  const sum = new Float32Array(vectors[0]?.length ?? 0)
  for (const [index, vector] of vectors.entries()) {
    const weight = weights[index] as number
    for (let at = 0; at < sum.length; at++) sum[at] = (sum[at] as number) + weight * (vector[at] as number)
  }
  return quantizeQ8(sum)
}

/**
 * The output row whose product with each of three embeddings is the given logit. Random embeddings are nearly
 * orthogonal, so a few Gauss-Seidel passes find their weights. If two are the same, the later one's logit holds.
 */
function outputRow(predecessors: Triple<Int8Array>, logits: Triple<number>): Uint8Array {
  const products = predecessors.map((left) => predecessors.map((right) => dot(left, right)))
  const weights = [0, 0, 0]
  for (let pass = 0; pass < 8; pass++) {
    for (const [at, row] of products.entries()) {
      const reached = row.reduce((sum, product, other) => sum + product * (weights[other] as number), 0)
      weights[at] = (weights[at] as number) + ((logits[at] as number) - reached) / (row[at] as number)
    }
  }
  return quantizedSum(predecessors, weights)
}

export class TokenTables {
  /** The direction of each word's embedding. */
  readonly #signs: Int8Array[]
  /** The one direction that all other tokens share. */
  readonly #nonWordSigns: Int8Array

  constructor(
    private readonly shape: Shape,
    private readonly words: Word[],
  ) {
    const random = new Random("embeddings")
    this.#nonWordSigns = randomSigns(shape.width, random)
    this.#signs = words.map(() => randomSigns(shape.width, random))
  }

  /** This share of the words get another word's embedding. A draft layer that reads them guesses wrong after those. */
  embeddings(name: string, mistakenShare = 0): EncodedTensor {
    const random = new Random("mistaken words")
    const signs = [...this.#signs]
    const mistaken = random.shuffled([...signs.keys()]).slice(0, Math.round(mistakenShare * signs.length))
    for (const at of mistaken) {
      const other = (at + 1 + random.below(signs.length - 1)) % signs.length
      signs[at] = this.#signs[other] as Int8Array
    }
    const rowOf = (direction: Int8Array): Uint8Array => quantizedSum([direction], [EMBEDDING_SIZE])
    return this.#table(name, signs.map(rowOf), [rowOf(this.#nonWordSigns)])
  }

  /**
   * A word is the likeliest successor of the word before it, and a less likely one of two random words. A chain's
   * first word is also likeliest after any token that is not a word, such as the end of a prompt.
   */
  output(): EncodedTensor {
    const random = new Random("successors")
    const [second, third] = [random.shuffled(this.#signs), random.shuffled(this.#signs)]
    const wordRows = this.#signs.map((_, at) => {
      const startsChain = at % CHAIN_LENGTH === 0
      const predecessors = [third[at], startsChain ? this.#nonWordSigns : second[at], this.#signs.at(at - 1)]
      const logits: Triple<number> = [LOGITS[2], LOGITS[startsChain ? 0 : 1], LOGITS[0]]
      return outputRow(predecessors as Triple<Int8Array>, logits)
    })
    const { width } = this.shape
    const background = Array.from({ length: BACKGROUND_ROWS }, () =>
      quantizedSum([randomSigns(width, random)], [BACKGROUND_LOGIT / Math.sqrt(width)]),
    )
    return this.#table("output.weight", wordRows, background)
  }

  /** A row for each token. One that is not a word gets any of `otherRows`. */
  #table(name: string, wordRows: Uint8Array[], otherRows: Uint8Array[]): EncodedTensor {
    const { width, vocabulary } = this.shape
    const random = new Random(name)
    const rows = Array.from({ length: vocabulary }, () => random.pick(otherRows))
    for (const [at, { token }] of this.words.entries()) rows[token] = wordRows[at] as Uint8Array
    const rowBytes = byteLength({ dimensions: [width], type: "Q8_0" })
    function* pieces(): Iterable<Uint8Array> {
      const piece = new Uint8Array(ROWS_IN_A_PIECE * rowBytes)
      for (let first = 0; first < vocabulary; first += ROWS_IN_A_PIECE) {
        const some = rows.slice(first, first + ROWS_IN_A_PIECE)
        for (const [at, row] of some.entries()) piece.set(row, at * rowBytes)
        yield piece.subarray(0, some.length * rowBytes)
      }
    }
    return { name, dimensions: [width, vocabulary], type: "Q8_0", pieces }
  }
}
