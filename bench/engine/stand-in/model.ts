import { existsSync, mkdirSync, renameSync } from "node:fs"
import { join } from "node:path"
import {
  type EncodedTensor,
  type GgufMetadata,
  writeEncodedGguf,
} from "../../../src/models/import/gguf-writer.js"
import { constant, Layers } from "./layers.js"
import { FULL_ATTENTION_INTERVAL, HEAD_SIZE, LINEAR, SHAPES, type Shape, type ShapeName } from "./shapes.js"
import { TEMPLATE } from "./template.js"
import { TokenTables } from "./token-tables.js"
import type { Vocabulary } from "./vocabulary.js"

// A stand-in has the architecture and size of a Qwen3.5 model with one draft layer, so a step costs the same, and it
// needs no download. Its next token depends only on the last one: sampled, it wanders among 8,000 words and never
// ends its turn; greedy, it recites a fixed chain of them. So it measures speed, and cannot show that a cache is right.

export interface StandIn {
  shape: ShapeName
  vocabulary: Vocabulary
  /** The share of words after which the draft layer guesses wrong. After the rest, it has the model's own logits. */
  draftMisses: number
}

export function architecture(shape: Shape): GgufMetadata {
  const keys = {
    block_count: shape.layers + 1,
    nextn_predict_layers: 1,
    full_attention_interval: FULL_ATTENTION_INTERVAL,
    context_length: 262_144,
    embedding_length: shape.width,
    feed_forward_length: shape.feedForward,
    "attention.head_count": shape.heads,
    "attention.head_count_kv": shape.kvHeads,
    "attention.key_length": HEAD_SIZE,
    "attention.value_length": HEAD_SIZE,
    "attention.layer_norm_rms_epsilon": { float: 1e-6 },
    "rope.freq_base": { float: 1e7 },
    "rope.dimension_count": 64,
    "rope.dimension_sections": Int32Array.of(11, 11, 10, 0),
    "ssm.conv_kernel": LINEAR.convolution,
    "ssm.state_size": LINEAR.headSize,
    "ssm.group_count": LINEAR.keyHeads,
    "ssm.time_step_rank": shape.valueHeads,
    "ssm.inner_size": shape.valueHeads * LINEAR.headSize,
  }
  return Object.fromEntries(Object.entries(keys).map(([key, value]) => [`qwen35.${key}`, value]))
}

function tensorsOf({ shape: name, vocabulary, draftMisses }: StandIn): EncodedTensor[] {
  const shape = SHAPES[name]
  const tables = new TokenTables(shape, vocabulary.words)
  const draftEmbeddings = `blk.${shape.layers}.nextn.embed_tokens.weight`
  return [
    tables.embeddings("token_embd.weight"),
    tables.output(),
    constant("output_norm.weight", [shape.width]),
    ...new Layers(shape).tensors(),
    // Without a table of its own, the draft layer reads the model's.
    ...(draftMisses > 0 ? [tables.embeddings(draftEmbeddings, draftMisses)] : []),
  ]
}

/** The path of a stand-in's GGUF file in `folder`. It is written unless it is there. */
export async function standInFile(standIn: StandIn, folder: string): Promise<string> {
  const { shape, vocabulary, draftMisses } = standIn
  const path = join(folder, `stand-in-${shape}-misses-${draftMisses}.gguf`)
  if (existsSync(path)) return path
  const metadata = {
    "general.architecture": "qwen35",
    "general.name": `Stand-in ${shape}`,
    ...architecture(SHAPES[shape]),
    ...vocabulary.metadata(SHAPES[shape].vocabulary),
    "tokenizer.chat_template": TEMPLATE,
  }
  mkdirSync(folder, { recursive: true })
  await writeEncodedGguf(`${path}.partial`, metadata, tensorsOf(standIn))
  renameSync(`${path}.partial`, path)
  return path
}
