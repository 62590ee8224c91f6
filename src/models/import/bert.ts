import * as z from "zod"
import type { TargetTensor } from "./gguf-writer.js"
import { cannotImport, copyTensor, type Recipe, readJsonFile, required, TOKEN_TYPE } from "./recipe.js"
import type { SourceTensor } from "./safetensors.js"

const configSchema = z.object({
  architectures: z.array(z.string()).default([]),
  vocab_size: z.int(),
  hidden_size: z.int(),
  intermediate_size: z.int(),
  num_hidden_layers: z.int(),
  num_attention_heads: z.int(),
  max_position_embeddings: z.int(),
  hidden_act: z.string().default("gelu"),
  position_embedding_type: z.string().default("absolute"),
  layer_norm_eps: z.number().default(1e-12),
  id2label: z.record(z.string(), z.string()).optional(),
})

const tokenizerSchema = z.object({
  model: z.object({ type: z.string().default("WordPiece"), vocab: z.unknown() }),
  normalizer: z.object({ lowercase: z.boolean().optional() }).nullish(),
})

const poolingSchema = z.object({ pooling_mode_cls_token: z.boolean().optional() }).default({})
const modulesSchema = z.array(z.object({ type: z.string() })).default([])

const POOLING = { mean: 1, first: 2, rank: 4 }

const LAYER_TENSORS = {
  attn_q: "attention.self.query",
  attn_k: "attention.self.key",
  attn_v: "attention.self.value",
  attn_output: "attention.output.dense",
  attn_output_norm: "attention.output.LayerNorm",
  ffn_up: "intermediate.dense",
  ffn_down: "output.dense",
  layer_output_norm: "output.LayerNorm",
}

const isSpecial = (token: string): boolean => /^\[\w+\]$/.test(token)

/** llama.cpp marks the pieces that start a word, where WordPiece marks those that continue one. */
function respell(token: string): string {
  if (isSpecial(token)) return token
  return token.startsWith("##") ? token.slice(2) : `▁${token}`
}

/**
 * A cross-encoder tells the query from the document by a segment embedding, and llama.cpp gives every
 * token the first segment's. So each word gets a second row, moved by the difference between the two.
 */
function withSecondSegment(words: SourceTensor, segments: SourceTensor): TargetTensor {
  const [count = 0, width = 0] = words.shape
  return {
    name: "token_embd.weight",
    shape: [2 * count, width],
    async *pieces() {
      const rows = await segments.read(0, 2 * width)
      const moved = (value: number, at: number): number =>
        value + (rows[width + (at % width)] ?? 0) - (rows[at % width] ?? 0)
      yield* copyTensor("", words).pieces()
      yield* copyTensor("", words, 1, (values) => values.map(moved)).pieces()
    },
  }
}

export async function bertRecipe(folder: string): Promise<Recipe> {
  const config = await readJsonFile(folder, "config.json", configSchema)
  const { model, normalizer } = await readJsonFile(folder, "tokenizer.json", tokenizerSchema)
  const pooling = await readJsonFile(folder, "1_Pooling/config.json", poolingSchema)
  const modules = await readJsonFile(folder, "modules.json", modulesSchema)
  const ranks = config.architectures.includes("BertForSequenceClassification")
  if (model.type !== "WordPiece" || !normalizer?.lowercase)
    throw cannotImport("A BERT model without an uncased WordPiece tokenizer")
  if (config.hidden_act !== "gelu" || config.position_embedding_type !== "absolute")
    throw cannotImport("This variant of BERT")
  if (modules.some(({ type }) => type.endsWith("Dense")))
    throw cannotImport("A BERT model with a dense layer after its pooling")
  if (ranks && Object.keys(config.id2label ?? {}).length !== 1)
    throw cannotImport("A BERT classifier with several labels")
  const vocabulary = Array.from({ length: config.vocab_size }, (_, id) => `[PAD${id}]`)
  for (const [token, id] of Object.entries(model.vocab ?? {})) vocabulary[Number(id)] = token
  const seconds = ranks ? vocabulary.map((_, id) => `[SECOND${id}]`) : []
  const typeOf = (token: string): number =>
    /^\[[A-Z]+\]$/.test(token) ? TOKEN_TYPE.control : isSpecial(token) ? TOKEN_TYPE.unused : TOKEN_TYPE.normal
  return {
    metadata: {
      "general.architecture": "bert",
      "bert.context_length": config.max_position_embeddings,
      "bert.embedding_length": config.hidden_size,
      "bert.feed_forward_length": config.intermediate_size,
      "bert.block_count": config.num_hidden_layers,
      "bert.attention.head_count": config.num_attention_heads,
      "bert.attention.layer_norm_epsilon": { float: config.layer_norm_eps },
      "bert.attention.causal": false,
      "bert.pooling_type": ranks
        ? POOLING.rank
        : pooling.pooling_mode_cls_token
          ? POOLING.first
          : POOLING.mean,
      "dragoman.second_segment_offset": ranks ? vocabulary.length : undefined,
      "tokenizer.ggml.model": "bert",
      "tokenizer.ggml.tokens": [...vocabulary, ...seconds].map(respell),
      "tokenizer.ggml.token_type": Int32Array.from([...vocabulary, ...seconds], typeOf),
      "tokenizer.ggml.token_type_count": 2,
      "tokenizer.ggml.bos_token_id": vocabulary.indexOf("[CLS]"),
      // The misspelling is llama.cpp's.
      "tokenizer.ggml.seperator_token_id": vocabulary.indexOf("[SEP]"),
      "tokenizer.ggml.unknown_token_id": vocabulary.indexOf("[UNK]"),
    },
    tensors(all) {
      const sources = new Map([...all].map(([name, tensor]) => [name.replace(/^bert\./, ""), tensor]))
      const withBias = (name: string, source: string): TargetTensor[] =>
        ["weight", "bias"].map((part) =>
          copyTensor(`${name}.${part}`, required(sources, `${source}.${part}`)),
        )
      const exact = (tensor: TargetTensor): TargetTensor => ({ ...tensor, exact: true })
      const [words, segments, positions] = ["word", "token_type", "position"].map((kind) =>
        required(sources, `embeddings.${kind}_embeddings.weight`),
      ) as [SourceTensor, SourceTensor, SourceTensor]
      const layers = Array.from({ length: config.num_hidden_layers }, (_, layer) =>
        Object.entries(LAYER_TENSORS).flatMap(([name, source]) =>
          withBias(`blk.${layer}.${name}`, `encoder.layer.${layer}.${source}`),
        ),
      )
      return [
        ranks ? withSecondSegment(words, segments) : copyTensor("token_embd.weight", words),
        exact(copyTensor("token_types.weight", segments)),
        exact(copyTensor("position_embd.weight", positions)),
        ...withBias("token_embd_norm", "embeddings.LayerNorm"),
        ...layers.flat(),
        ...(ranks
          ? [...withBias("cls", "pooler.dense"), ...withBias("cls.output", "classifier")].map(exact)
          : []),
      ]
    },
  }
}
