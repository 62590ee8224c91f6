export interface Shape {
  width: number
  /** Not counting the draft layer. */
  layers: number
  heads: number
  kvHeads: number
  feedForward: number
  /** The number of value heads in each linear-attention layer. */
  valueHeads: number
  vocabulary: number
}

/** The sizes of the Qwen3.5 models of these names. `tiny` is only for trying the benchmark out. */
export const SHAPES = {
  tiny: {
    width: 512,
    layers: 4,
    heads: 2,
    kvHeads: 1,
    feedForward: 1024,
    valueHeads: 16,
    vocabulary: 248_320,
  },
  "0.8b": {
    width: 1024,
    layers: 24,
    heads: 8,
    kvHeads: 2,
    feedForward: 3584,
    valueHeads: 16,
    vocabulary: 248_320,
  },
  "4b": {
    width: 2560,
    layers: 32,
    heads: 16,
    kvHeads: 4,
    feedForward: 9216,
    valueHeads: 32,
    vocabulary: 248_320,
  },
  "27b": {
    width: 5120,
    layers: 64,
    heads: 24,
    kvHeads: 4,
    feedForward: 17_408,
    valueHeads: 48,
    vocabulary: 248_320,
  },
} satisfies Record<string, Shape>

export type ShapeName = keyof typeof SHAPES

export const HEAD_SIZE = 256
/** Every fourth layer has full attention. The others have linear attention, with a recurrent state. */
export const FULL_ATTENTION_INTERVAL = 4
export const LINEAR = { headSize: 128, keyHeads: 16, convolution: 4 }
