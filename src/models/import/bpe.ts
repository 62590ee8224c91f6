import * as z from "zod"
import { asList, isObject } from "../../../adapters/util/json.js"
import type { GgufMetadata } from "./gguf-writer.js"
import { cannotImport, readJsonFile, readOptionalText, TOKEN_TYPE } from "./recipe.js"

const tokenizerSchema = z.object({
  model: z.object({
    type: z.string().optional(),
    byte_fallback: z.boolean().nullish(),
    vocab: z.unknown(),
    merges: z.array(z.union([z.string(), z.array(z.string())])).default([]),
  }),
  added_tokens: z.array(z.object({ id: z.int(), content: z.string(), special: z.boolean() })).default([]),
  normalizer: z.unknown().optional(),
  pre_tokenizer: z.unknown().optional(),
  post_processor: z.unknown().optional(),
})

const tokenName = z
  .union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)])
  .nullish()

const settingsSchema = z
  .object({
    bos_token: tokenName,
    eos_token: tokenName,
    chat_template: z
      .union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))])
      .nullish(),
  })
  .default({})

const splitOn = (digits: string): string =>
  String.raw`Split((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|${digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+) ByteLevel(plain)`

/** llama.cpp's name for each pre-tokenizer, by its steps. A wrong one would cut text into tokens that the model never saw. */
const PRE_TOKENIZERS = new Map([
  ["ByteLevel(words)", "gpt-2"],
  ["Digits(each) ByteLevel(words)", "smollm"],
  [splitOn(String.raw`\p{N}{1,3}`), "llama-bpe"],
  [splitOn(String.raw`\p{N}`), "qwen2"],
])

function describeSteps(step: unknown): string {
  if (!isObject(step)) return "none"
  if (step.type === "Sequence") return asList(step.pretokenizers).map(describeSteps).join(" ")
  if (step.type === "ByteLevel")
    return `ByteLevel(${step.add_prefix_space ? "prefixed " : ""}${step.use_regex === false ? "plain" : "words"})`
  if (step.type === "Digits") return `Digits(${step.individual_digits ? "each" : "runs"})`
  return `${step.type}(${isObject(step.pattern) ? step.pattern.Regex : ""})`
}

/** Whether the post-processor puts a special token before every text. */
function addsBos(step: unknown): boolean {
  if (!isObject(step)) return false
  const [first] = asList(step.single)
  return (isObject(first) && "SpecialToken" in first) || asList(step.processors).some(addsBos)
}

export interface TokenIds {
  size: number
  bos?: number
  endings: number[]
}

/** The GGUF metadata of a byte-level BPE tokenizer. */
export async function bpeMetadata(folder: string, ids: TokenIds): Promise<GgufMetadata> {
  const { model, added_tokens, normalizer, pre_tokenizer, post_processor } = await readJsonFile(
    folder,
    "tokenizer.json",
    tokenizerSchema,
  )
  const settings = await readJsonFile(folder, "tokenizer_config.json", settingsSchema)
  if (model.type !== "BPE" || model.byte_fallback || !isObject(model.vocab)) {
    throw cannotImport(`A Llama model with a ${model.byte_fallback ? "SentencePiece" : model.type} tokenizer`)
  }
  const steps = describeSteps(pre_tokenizer)
  const pre = PRE_TOKENIZERS.get(steps)
  if (!pre) throw cannotImport(`A Llama model with the pre-tokenizer "${steps}"`)
  if (isObject(normalizer) && normalizer.type !== "NFC")
    throw cannotImport(`A Llama model with the normalizer ${normalizer.type}`)
  const tokens = Array.from({ length: ids.size }, (_, id) => `[PAD${id}]`)
  const types = new Int32Array(ids.size).fill(TOKEN_TYPE.unused)
  const entries = [
    ...Object.entries(model.vocab).map(([text, id]) => ({ text, id: Number(id), type: TOKEN_TYPE.normal })),
    ...added_tokens.map(({ content, id, special }) => ({
      text: content,
      id,
      type: special ? TOKEN_TYPE.control : TOKEN_TYPE.userDefined,
    })),
  ]
  for (const { text, id, type } of entries.filter((entry) => entry.id < ids.size))
    [tokens[id], types[id]] = [text, type]
  const idOf = (text: string | null | undefined): number[] =>
    text && tokens.includes(text) ? [tokens.indexOf(text)] : []
  const [eos, eot, eom] = new Set([...idOf(settings.eos_token), ...ids.endings])
  const { chat_template: listed } = settings
  const named = (name: string): string | undefined =>
    Array.isArray(listed) ? listed.find((one) => one.name === name)?.template : undefined
  return {
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": pre,
    "tokenizer.ggml.tokens": tokens,
    "tokenizer.ggml.token_type": types,
    "tokenizer.ggml.merges": model.merges.map((merge) => asList(merge).join(" ")),
    "tokenizer.ggml.bos_token_id": idOf(settings.bos_token)[0] ?? ids.bos,
    "tokenizer.ggml.eos_token_id": eos,
    "tokenizer.ggml.eot_token_id": eot,
    "tokenizer.ggml.eom_token_id": eom,
    "tokenizer.ggml.add_bos_token": addsBos(post_processor),
    "tokenizer.chat_template":
      (await readOptionalText(folder, "chat_template.jinja")) ??
      (typeof listed === "string" ? listed : (named("tool_use") ?? named("default"))),
  }
}
