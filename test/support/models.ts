import { type Metadata, type TargetTensor, writeGguf } from "../../src/models/import/gguf-writer.js"

// Real GGUF files, small enough to write and load in a moment. Their vocabulary is the 256 bytes and a few markers.

export type Architecture = "llama" | "gemma3" | "lfm2" | "glm4moe"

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
  /** Of a `glm4moe` model: its last layer is a draft layer. */
  draftLayer?: boolean
  /** More control tokens. */
  control?: string[]
  metadata?: Metadata
}

type Fill = (name: string, count: number) => Float32Array

const EXPERTS = 4

function feedForwardShapes(isMixture: boolean, width: number, hidden: number): Record<string, number[]> {
  const [up, down] = [
    [hidden, width],
    [width, hidden],
  ]
  if (!isMixture) return { ffn_norm: [width], ffn_gate: up, ffn_up: up, ffn_down: down }
  return {
    post_attention_norm: [width],
    ffn_gate_inp: [EXPERTS, width],
    "exp_probs_b.bias": [EXPERTS],
    ffn_gate_exps: [EXPERTS, ...up],
    ffn_up_exps: [EXPERTS, ...up],
    ffn_down_exps: [EXPERTS, ...down],
  }
}

/** A name that does not end in `.bias` is a weight's. Vectors are all ones. */
function toTensors(shapes: Record<string, number[]>, exact: boolean, fill: Fill): TargetTensor[] {
  return Object.entries(shapes).map(([name, shape]) => {
    const count = shape.reduce((a, b) => a * b)
    return {
      name: name.endsWith(".bias") ? name : `${name}.weight`,
      shape,
      exact,
      pieces: () => [shape.length === 1 ? new Float32Array(count).fill(1) : fill(name, count)],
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
      attn_norm: [width],
      ...feedForwardShapes(arch === "glm4moe", width, hidden),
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
      ...(options.draftLayer &&
        layer === layers - 1 && {
          "nextn.eh_proj": [width, 2 * width],
          "nextn.enorm": [width],
          "nextn.hnorm": [width],
        }),
    }
    for (const [name, shape] of Object.entries(own)) shapes[`blk.${layer}.${name}`] = shape
  }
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
    ...(arch === "glm4moe" && {
      "glm4moe.expert_count": EXPERTS,
      "glm4moe.expert_used_count": 2,
      "glm4moe.expert_shared_count": 0,
      "glm4moe.expert_feed_forward_length": hidden,
      "glm4moe.nextn_predict_layers": options.draftLayer ? 1 : undefined,
    }),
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
  await writeGguf(path, metadata, toTensors(shapes, width <= 64, fill))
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

/** A vision projector of Gemma 3's kind, with random weights, for a model of the default width. */
export async function randomProjector(path: string): Promise<string> {
  const [width, side, patch, scale, modelWidth] = [32, 64, 8, 2, 64]
  const square = [width, width]
  const shapes = {
    "v.patch_embd": [width, 3, patch, patch],
    "v.position_embd": [(side / patch) ** 2, width],
    ...Object.fromEntries(["q", "k", "v", "out"].map((name) => [`v.blk.0.attn_${name}`, square])),
    "v.blk.0.ln1": [width],
    "v.blk.0.ln2": [width],
    "v.blk.0.ffn_up": [2 * width, width],
    "v.blk.0.ffn_down": [width, 2 * width],
    "mm.soft_emb_norm": [width],
    "mm.input_projection": [width, modelWidth],
  }
  const metadata = {
    "general.architecture": "clip",
    "clip.has_vision_encoder": true,
    "clip.use_gelu": true,
    "clip.projector_type": "gemma3",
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
    "clip.vision.projector.scale_factor": scale,
  }
  const next = seededNoise()
  const fill: Fill = (_, count) => Float32Array.from({ length: count }, () => next() / 4)
  await writeGguf(path, metadata, toTensors(shapes, true, fill))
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
