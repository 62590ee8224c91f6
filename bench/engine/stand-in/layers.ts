import {
  byteLength,
  bytesOf,
  type EncodedTensor,
  TENSOR_TYPES,
} from "../../../src/models/import/gguf-writer.js"
import { quantizeQ8 } from "../../../src/models/import/quantize.js"
import { Random } from "../random.js"
import { FULL_ATTENTION_INTERVAL, HEAD_SIZE, LINEAR, type Shape } from "./shapes.js"
import { EMBEDDING_SIZE } from "./token-tables.js"

/** A Q4_K block's scale and minimum, in half precision: 6.2e-5 and 4.6e-4, which centre its weights on zero. */
const Q4_K_FACTORS = bytesOf(Uint16Array.of(0x0410, 0x0f89))
/** A prime, so that the rows of a matrix differ though its blocks repeat. */
const NOISE_BLOCKS = 32_749

function randomBlocks(random: Random): Uint8Array {
  const { blockBytes } = TENSOR_TYPES.Q4_K
  const bytes = new Uint8Array(NOISE_BLOCKS * blockBytes).map(() => random.below(256))
  for (let at = 0; at < bytes.length; at += blockBytes) bytes.set(Q4_K_FACTORS, at)
  return bytes
}

export function constant(name: string, dimensions: number[], value = 1): EncodedTensor {
  const count = dimensions.reduce((product, size) => product * size)
  return { name, dimensions, type: "F32", pieces: () => [bytesOf(new Float32Array(count).fill(value))] }
}

/** The tensors of each layer. They cost what trained ones do, and their weights are small and random. */
export class Layers {
  readonly #random = new Random("layers")
  readonly #noise = randomBlocks(this.#random)

  constructor(private readonly shape: Shape) {}

  /** The model's own layers, and then the draft layer. */
  tensors(): EncodedTensor[] {
    const layers = Array.from({ length: this.shape.layers }, (_, index) => [
      ...((index + 1) % FULL_ATTENTION_INTERVAL === 0 ? this.#fullAttention() : this.#linearAttention()),
      ...this.#feedForward(),
    ])
    layers.push([...this.#fullAttention(), ...this.#feedForward(), ...this.#draftInput()])
    return layers.flatMap((layer, index) =>
      layer.map((tensor) => ({ ...tensor, name: `blk.${index}.${tensor.name}` })),
    )
  }

  #fullAttention(): EncodedTensor[] {
    const { width, heads, kvHeads } = this.shape
    return [
      constant("attn_norm.weight", [width]),
      // Each head has a query and a gate.
      this.#matrix("attn_q", width, 2 * heads * HEAD_SIZE),
      this.#matrix("attn_k", width, kvHeads * HEAD_SIZE),
      this.#matrix("attn_v", width, kvHeads * HEAD_SIZE),
      this.#matrix("attn_output", heads * HEAD_SIZE, width),
      constant("attn_q_norm.weight", [HEAD_SIZE]),
      constant("attn_k_norm.weight", [HEAD_SIZE]),
    ]
  }

  #linearAttention(): EncodedTensor[] {
    const { width, valueHeads } = this.shape
    const values = valueHeads * LINEAR.headSize
    const queriesKeysAndValues = 2 * LINEAR.keyHeads * LINEAR.headSize + values
    return [
      constant("attn_norm.weight", [width]),
      this.#matrix("attn_qkv", width, queriesKeysAndValues),
      this.#matrix("attn_gate", width, values),
      this.#matrix("ssm_alpha", width, valueHeads),
      this.#matrix("ssm_beta", width, valueHeads),
      this.#matrix("ssm_out", values, width),
      constant("ssm_conv1d.weight", [LINEAR.convolution, queriesKeysAndValues], 1 / LINEAR.convolution),
      constant("ssm_dt.bias", [valueHeads], 0),
      constant("ssm_a", [valueHeads], -0.1),
      constant("ssm_norm.weight", [LINEAR.headSize]),
    ]
  }

  #feedForward(): EncodedTensor[] {
    const { width, feedForward } = this.shape
    return [
      constant("post_attention_norm.weight", [width]),
      this.#matrix("ffn_gate", width, feedForward),
      this.#matrix("ffn_up", width, feedForward),
      this.#matrix("ffn_down", feedForward, width),
    ]
  }

  /** A draft layer reads a token's embedding beside a hidden state. This projection passes on only the embedding. */
  #draftInput(): EncodedTensor[] {
    const { width } = this.shape
    function* pieces(): Iterable<Uint8Array> {
      for (let row = 0; row < width; row++) {
        yield quantizeQ8(new Float32Array(2 * width).fill(EMBEDDING_SIZE, row, row + 1))
      }
    }
    return [
      { name: "nextn.eh_proj.weight", dimensions: [2 * width, width], type: "Q8_0", pieces },
      ...["enorm", "hnorm", "shared_head_norm"].map((name) => constant(`nextn.${name}.weight`, [width])),
    ]
  }

  /** Runs round the same random blocks, from a start of its own. */
  #matrix(name: string, inputs: number, outputs: number): EncodedTensor {
    const layout = { dimensions: [inputs, outputs], type: "Q4_K" as const }
    const noise = this.#noise
    const start = this.#random.below(NOISE_BLOCKS) * TENSOR_TYPES.Q4_K.blockBytes
    function* pieces(): Iterable<Uint8Array> {
      for (let from = start, left = byteLength(layout); left > 0; from = 0) {
        const piece = noise.subarray(from, from + left)
        left -= piece.length
        yield piece
      }
    }
    return { name: `${name}.weight`, ...layout, pieces }
  }
}
