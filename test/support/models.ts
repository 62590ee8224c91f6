import { type Metadata, type TargetTensor, writeGguf } from "../../src/models/import/gguf-writer.js"

// Real GGUF files, small enough to write and load in a moment. Their vocabulary is the 256 bytes and a few markers.

export type Architecture = "llama" | "gemma3" | "lfm2"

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

export interface ModelOptions {
  architecture?: Architecture
  template?: string
  context?: number
  width?: number
  layers?: number
  /** Its likeliest token is always a letter. llama-server fails a reply that ends in half a character. */
  letters?: boolean
  /** Fewer attention heads make the prefill of a long prompt quicker. */
  heads?: number
  /** More control tokens. */
  control?: string[]
  metadata?: Metadata
}

type Fill = (name: string, count: number) => Float32Array

async function writeModel(
  path: string,
  options: ModelOptions,
  pieces: string[],
  fill: Fill,
): Promise<string> {
  const {
    architecture: arch = "llama",
    template = CHATML_TEMPLATE,
    context = 4096,
    width = 64,
    control = [],
  } = options
  const { layers = arch === "gemma3" ? 6 : 2 } = options
  const tokens = [...BYTE_CHARS, ...CONTROL, ...USER_DEFINED, ...control, ...pieces]
  const typeOf = (token: string): number =>
    USER_DEFINED.includes(token) ? 4 : [...CONTROL, ...control].includes(token) ? 3 : 1
  const [headSize, hidden] = [32, 2 * width]
  const { heads = width / headSize } = options
  const attends = (layer: number): boolean => arch !== "lfm2" || layer % 2 === 1
  const shapes: Record<string, number[]> = {
    token_embd: [tokens.length, width],
    output: [tokens.length, width],
  }
  shapes[arch === "lfm2" ? "token_embd_norm" : "output_norm"] = [width]
  for (let layer = 0; layer < layers; layer++) {
    const [square, toHeads] = [
      [width, width],
      [heads * headSize, width],
    ]
    const own = {
      ...{
        attn_norm: [width],
        ffn_norm: [width],
        ffn_gate: [hidden, width],
        ffn_up: [hidden, width],
        ffn_down: [width, hidden],
      },
      ...(attends(layer) && {
        attn_q: toHeads,
        attn_k: toHeads,
        attn_v: toHeads,
        attn_output: toHeads.toReversed(),
      }),
      ...(attends(layer) && arch !== "llama" && { attn_q_norm: [headSize], attn_k_norm: [headSize] }),
      ...(!attends(layer) && {
        "shortconv.conv": [width, 3],
        "shortconv.in_proj": [3 * width, width],
        "shortconv.out_proj": square,
      }),
      ...(arch === "gemma3" && { post_attention_norm: [width], post_ffw_norm: [width] }),
    }
    for (const [name, shape] of Object.entries(own)) shapes[`blk.${layer}.${name}`] = shape
  }
  const tensors = Object.entries(shapes).map(([name, shape]): TargetTensor => {
    const count = shape.reduce((a, b) => a * b)
    return {
      name: `${name}.weight`,
      shape,
      exact: width <= 64,
      pieces: () => [shape.length === 1 ? new Float32Array(count).fill(1) : fill(name, count)],
    }
  })
  const metadata: Metadata = {
    "general.architecture": arch,
    [`${arch}.context_length`]: context,
    [`${arch}.embedding_length`]: width,
    [`${arch}.feed_forward_length`]: hidden,
    [`${arch}.block_count`]: layers,
    [`${arch}.attention.head_count`]: heads,
    [`${arch}.attention.head_count_kv`]:
      arch === "lfm2"
        ? Int32Array.from({ length: layers }, (_, layer) => (attends(layer) ? heads : 0))
        : heads,
    [`${arch}.attention.key_length`]: headSize,
    [`${arch}.attention.value_length`]: headSize,
    [`${arch}.attention.layer_norm_rms_epsilon`]: { float: 1e-5 },
    [`${arch}.attention.sliding_window`]: arch === "gemma3" ? 64 : undefined,
    [`${arch}.shortconv.l_cache`]: arch === "lfm2" ? 3 : undefined,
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
  await writeGguf(path, metadata, tensors)
  return path
}

/** A model of seeded random weights. What it writes is noise, but depends on all of its prompt. */
export function randomModel(path: string, options: ModelOptions = {}): Promise<string> {
  let state = 12_345
  const next = (): number => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0
    return state / 2 ** 31 - 1
  }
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
