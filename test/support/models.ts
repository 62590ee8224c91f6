import { type GgufMetadata, type TargetTensor, writeGguf } from "../../src/models/import/gguf-writer.js"
import { type LayoutOptions, layOut, type Shapes, type Vectors } from "./architectures.js"

// Real GGUF files, small enough to write and load in a moment. Their vocabulary is the 256 bytes and a few markers.

const CHATML_TEMPLATE =
  "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"

/** Our own template in the manner of Hermes: JSON calls between tags, and thinking that the model opens. */
export const TOOLS_TEMPLATE = `{% if tools %}<|im_start|>system
Tools: {{ tools | tojson }}<|im_end|>
{% endif %}{% for m in messages %}<|im_start|>{{ m.role }}
{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content }}{% for c in m.tool_calls or [] %}<tool_call>
{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}`

const CONTROL = [
  "<|endoftext|>",
  "<|im_start|>",
  "<|im_end|>",
  "<|fim_prefix|>",
  "<|fim_suffix|>",
  "<|fim_middle|>",
  "<|spare|>",
]
const USER_DEFINED = ["<think>", "</think>", "<tool_call>", "</tool_call>"]

/** A byte's token id is its value. The markers follow. */
export const TOKEN: Record<string, number> = Object.fromEntries(
  [...CONTROL, ...USER_DEFINED].map((text, at) => [text, 256 + at]),
)

const BYTE_CHARS = ((): string[] => {
  let shifted = 256
  const printable = (byte: number): boolean => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173)
  return Array.from({ length: 256 }, (_, byte) => String.fromCharCode(printable(byte) ? byte : shifted++))
})()

const spell = (piece: string | Uint8Array): string =>
  [...Buffer.from(piece)].map((byte) => BYTE_CHARS[byte]).join("")

export interface ModelOptions extends LayoutOptions {
  template?: string
  /** Its likeliest token is always a letter. So no reply ends in half a character. */
  letters?: boolean
  /** More control tokens. */
  control?: string[]
  metadata?: GgufMetadata
}

type Fill = (name: string, count: number) => Float32Array

/** Most names get the ending `.weight`. Each vector has one value throughout. */
function toTensors(shapes: Shapes, exact: boolean, fill: Fill, vectors: Vectors = {}): TargetTensor[] {
  return Object.entries(shapes).map(([name, shape]) => {
    const count = shape.reduce((a, b) => a * b)
    const kind = name.slice(name.lastIndexOf(".") + 1)
    return {
      name: /\.(bias|ssm_a|weight\.1)$/.test(name) ? name : `${name}.weight`,
      shape,
      exact,
      pieces: () => [
        shape.length === 1 ? new Float32Array(count).fill(vectors[kind] ?? 1) : fill(name, count),
      ],
    }
  })
}

/** Numbers from -1 to 1, the same in each run. */
function seededNoise(): () => number {
  let state = 12_345
  return () => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0
    return state / 2 ** 31 - 1
  }
}

async function writeModel(
  path: string,
  options: ModelOptions,
  pieces: string[],
  fill: Fill,
): Promise<string> {
  const { template = CHATML_TEMPLATE, width = 64, control = [] } = options
  const tokens = [...BYTE_CHARS, ...CONTROL, ...USER_DEFINED, ...control, ...pieces]
  const typeOf = (token: string): number =>
    USER_DEFINED.includes(token) ? 4 : [...CONTROL, ...control].includes(token) ? 3 : 1
  const { shapes, vectors, header } = layOut(options, tokens.length)
  const metadata: GgufMetadata = {
    ...header,
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "gpt-2",
    "tokenizer.ggml.tokens": tokens,
    "tokenizer.ggml.token_type": Int32Array.from(tokens, typeOf),
    // llama.cpp insists on one merge. No text has this pair.
    "tokenizer.ggml.merges": [`${BYTE_CHARS[254]} ${BYTE_CHARS[255]}`],
    "tokenizer.ggml.bos_token_id": TOKEN["<|endoftext|>"],
    "tokenizer.ggml.eos_token_id": TOKEN["<|im_end|>"],
    "tokenizer.ggml.add_bos_token": false,
    "tokenizer.chat_template": template,
    ...options.metadata,
  }
  await writeGguf(path, metadata, toTensors(shapes, width <= 64, fill, vectors))
  return path
}

/** A model of seeded random weights. What it writes is noise, but depends on all of its prompt. */
export function randomModel(path: string, options: ModelOptions = {}): Promise<string> {
  const next = seededNoise()
  const scale = 2 / Math.sqrt(options.width ?? 64)
  const muted = (name: string, at: number): boolean =>
    name === "output" && !/[a-z]/i.test(BYTE_CHARS[Math.floor(at / (options.width ?? 64))] ?? "")
  return writeModel(path, options, [], (name, count) =>
    Float32Array.from({ length: count }, (_, at) =>
      options.letters && muted(name, at) ? 0 : next() * scale,
    ),
  )
}

/**
 * A `qwen35` model whose logits depend on the last token alone, since its layers are zero. Its draft layer passes a
 * token's embedding straight on, and so has the model's very distribution.
 */
export function bigramModel(path: string): Promise<string> {
  const width = 64
  const next = seededNoise()
  return writeModel(path, { architecture: "qwen35", draftLayer: true, width }, [], (name, count) => {
    if (!name.startsWith("blk.")) return Float32Array.from({ length: count }, () => next() / 4)
    const values = new Float32Array(count)
    if (name.endsWith("eh_proj")) for (let row = 0; row < width; row++) values[row * 2 * width + row] = 1
    return values
  })
}

const VISION = { width: 32, side: 64, patch: 8, modelWidth: 64 }

/** What sets each kind of projector apart. Gemma 3's makes 16 tokens of any image, and Qwen's one of 16 × 16 pixels. */
function projectorLayout(kind: "gemma3" | "qwen3vl_merger"): { shapes: Shapes; header: GgufMetadata } {
  const { width, patch, modelWidth } = VISION
  if (kind === "gemma3")
    return {
      shapes: {
        ...Object.fromEntries(["q", "k", "v"].map((name) => [`v.blk.0.attn_${name}`, [width, width]])),
        "mm.soft_emb_norm": [width],
        "mm.input_projection": [width, modelWidth],
      },
      header: { "clip.vision.projector.scale_factor": 2 },
    }
  return {
    shapes: {
      "v.patch_embd.weight.1": [width, 3, patch, patch],
      "v.patch_embd.bias": [width],
      "v.blk.0.attn_qkv": [3 * width, width],
      "v.blk.0.attn_qkv.bias": [3 * width],
      "mm.0": [4 * width, 4 * width],
      "mm.0.bias": [4 * width],
      "mm.2": [modelWidth, 4 * width],
      "mm.2.bias": [modelWidth],
    },
    header: {},
  }
}

/** A vision projector with random weights, for a model of the default width. */
export async function randomProjector(
  path: string,
  kind: "gemma3" | "qwen3vl_merger" = "gemma3",
): Promise<string> {
  const { width, side, patch, modelWidth } = VISION
  const layout = projectorLayout(kind)
  const shapes = {
    "v.patch_embd": [width, 3, patch, patch],
    "v.position_embd": [(side / patch) ** 2, width],
    "v.blk.0.attn_out": [width, width],
    "v.blk.0.ln1": [width],
    "v.blk.0.ln2": [width],
    "v.blk.0.ffn_up": [2 * width, width],
    "v.blk.0.ffn_down": [width, 2 * width],
    ...layout.shapes,
  }
  const metadata = {
    "general.architecture": "clip",
    "clip.has_vision_encoder": true,
    "clip.use_gelu": true,
    "clip.projector_type": kind,
    "clip.vision.projection_dim": modelWidth,
    "clip.vision.image_size": side,
    "clip.vision.patch_size": patch,
    "clip.vision.embedding_length": width,
    "clip.vision.feed_forward_length": 2 * width,
    "clip.vision.block_count": 1,
    "clip.vision.attention.head_count": 1,
    "clip.vision.attention.layer_norm_epsilon": { float: 1e-6 },
    "clip.vision.image_mean": Float32Array.of(0.5, 0.5, 0.5),
    "clip.vision.image_std": Float32Array.of(0.5, 0.5, 0.5),
    ...layout.header,
  }
  const next = seededNoise()
  const fill: Fill = (_, count) => Float32Array.from({ length: count }, () => next() / 4)
  await writeGguf(path, metadata, toTensors(shapes, true, fill, { bias: 0 }))
  return path
}

/**
 * A model whose weights make it answer every prompt with these pieces, one token each: its layers are zero,
 * and its output matrix leads from each token to the next. A piece may be a marker, and may occur only once.
 */
export function scriptedModel(
  path: string,
  script: (string | Uint8Array)[],
  options: ModelOptions = {},
): Promise<string> {
  const markers = [...CONTROL, ...USER_DEFINED, ...(options.control ?? [])]
  const isMarker = (piece: string | Uint8Array): piece is string =>
    typeof piece === "string" && markers.includes(piece)
  const pieces = script.filter((piece) => !isMarker(piece)).map(spell)
  const ids = script.map(
    (piece) =>
      256 + (isMarker(piece) ? markers.indexOf(piece) : markers.length + pieces.indexOf(spell(piece))),
  )
  const size = 256 + markers.length + pieces.length
  const width = Math.ceil(size / 32) * 32
  return writeModel(path, { ...options, width }, pieces, (name, count) => {
    const values = new Float32Array(count)
    for (let token = 0; token < size; token++) {
      const follower = ids[ids.indexOf(token) + 1] ?? TOKEN["<|im_end|>"] ?? 0
      if (name === "token_embd") values[token * width + token] = 1
      if (name === "output") values[follower * width + token] = 2
    }
    return values
  })
}

/** The word that is `rank`th likeliest in a `zipfModel`, from 0: "ba", "bb" and so on. One in five ends in a digit. */
export function zipfWord(rank: number): string {
  const letters = [...(rank + 26).toString(26)].map((digit) => 97 + Number.parseInt(digit, 26))
  return String.fromCharCode(...letters) + (rank % 5 === 3 ? "0" : "")
}

/** A model with this many words. Whatever the prompt, the nth has a probability in proportion to n ** -exponent. */
export function zipfModel(path: string, words: number, exponent: number): Promise<string> {
  const width = 64
  const first = BYTE_CHARS.length + CONTROL.length + USER_DEFINED.length
  // The ranks are scattered over the ids, since sorting tokens that are already in order is quicker.
  const ranks = Array.from({ length: words }, (_, at) => (at * 7919 + 101) % words)
  return writeModel(path, { width }, ranks.map(zipfWord), (name, count) => {
    const values = new Float32Array(count)
    for (let token = 0; token < first + words; token++) {
      const logit = -exponent * Math.log((ranks[token - first] ?? 1e6) + 1)
      if (name === "token_embd") values[token * width] = 1
      if (name === "output") values[token * width] = logit / Math.sqrt(width)
    }
    return values
  })
}
