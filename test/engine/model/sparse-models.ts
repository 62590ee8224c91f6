import { execFileSync } from "node:child_process"
import { readFileSync, statSync, truncateSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { Layers } from "../../../bench/engine/stand-in/layers.js"
import { architecture } from "../../../bench/engine/stand-in/model.js"
import { SHAPES } from "../../../bench/engine/stand-in/shapes.js"
import { TEMPLATE } from "../../../bench/engine/stand-in/template.js"
import { Vocabulary } from "../../../bench/engine/stand-in/vocabulary.js"
import { CODING_MODELS } from "../../../src/models/coding-models.js"
import { byteLength, TENSOR_TYPES, writeEncodedGguf } from "../../../src/models/import/gguf-writer.js"
import { PEERS, ROOT, scratchFolder } from "../../support/processes.js"

// Stand-ins for the models that `init` chooses among. They have the real files' tensors and sizes, but only their
// headers are written. The rest is a hole, which takes no room on the disk.

// Two types that published files have, and that the importer never writes.
Object.assign(TENSOR_TYPES, {
  F16: { id: 1, blockValues: 1, blockBytes: 2 },
  Q6_K: { id: 14, blockValues: 256, blockBytes: 210 },
})

const VISION = { width: 1152, layers: 27, feedForward: 4304 }
const MODELS = {
  "27B": SHAPES["27b"],
  "35B-A3B": { ...SHAPES["4b"], width: 2048, layers: 40, kvHeads: 2, feedForward: 512, experts: 256 },
  "9B": { ...SHAPES["4b"], width: 4096, feedForward: 12_288 },
  "4B": { ...SHAPES["4b"], isTied: true, vision: { width: 1024, layers: 24, feedForward: 4096 } },
}

execFileSync(join(ROOT, "scripts/fetch-vocabulary"))
const TOKENIZER = new Vocabulary(join(PEERS, "ggml-vocab-qwen35.gguf")).metadata(SHAPES["4b"].vocabulary)

export const codingModel = (name) => CODING_MODELS.find(({ source }) => source.includes(`-${name}-`))

const tensor = (name, dimensions, type = "F32") => ({ name, dimensions, type })
const sizeOf = (tensors) => tensors.reduce((sum, one) => sum + byteLength(one), 0)

/** Turns a dense layer's matrix into the experts' and the shared expert's, and adds the routers once. */
function withExperts(dense, { width, experts }) {
  const [, layer, matrix] = /^(blk\.\d+)\.ffn_(gate|up|down)\.weight$/.exec(dense.name) ?? []
  if (!experts || !layer) return [dense]
  const routers = [
    tensor(`${layer}.ffn_gate_inp.weight`, [width, experts]),
    tensor(`${layer}.ffn_gate_inp_shexp.weight`, [width]),
  ]
  return [
    tensor(`${layer}.ffn_${matrix}_exps.weight`, [...dense.dimensions, experts], "Q4_K"),
    tensor(`${layer}.ffn_${matrix}_shexp.weight`, dense.dimensions, "Q8_0"),
    ...(matrix === "gate" ? routers : []),
  ]
}

/** A Q4_K_M file gives some of these matrices more bits. This does so in evenly spread layers, up to a size. */
function widenTo(bytes, tensors) {
  const candidates = tensors.filter(({ name }) => /\.(ffn_down|ffn_down_exps|attn_qkv)\.weight$/.test(name))
  const gain = (one) => byteLength({ ...one, type: "Q8_0" }) - byteLength(one)
  const share = (bytes - sizeOf(tensors)) / candidates.reduce((sum, one) => sum + gain(one), 0)
  let owed = 0
  for (const one of candidates) {
    owed += share * gain(one)
    if (owed < gain(one) / 2) continue
    owed -= gain(one)
    one.type = "Q8_0"
  }
  return tensors
}

function tensorsOf(name) {
  const shape = MODELS[name]
  const table = [shape.width, shape.vocabulary]
  return widenTo(codingModel(name).fileBytes, [
    tensor("token_embd.weight", table, shape.isTied ? "Q6_K" : "Q4_K"),
    ...(shape.isTied ? [] : [tensor("output.weight", table, "Q6_K")]),
    tensor("output_norm.weight", [shape.width]),
    ...new Layers(shape).tensors().flatMap((dense) => withExperts(dense, shape)),
  ])
}

function headerOf(name) {
  const shape = MODELS[name]
  const kind = shape.experts ? "qwen35moe" : "qwen35"
  const mixture = shape.experts && {
    "qwen35moe.expert_count": shape.experts,
    "qwen35moe.expert_used_count": 8,
    "qwen35moe.expert_feed_forward_length": shape.feedForward,
    "qwen35moe.expert_shared_feed_forward_length": shape.feedForward,
  }
  const keys = Object.entries(architecture(shape)).map(([key, value]) => [key.replace("qwen35", kind), value])
  return {
    "general.architecture": kind,
    ...Object.fromEntries(keys),
    ...mixture,
    ...TOKENIZER,
    "tokenizer.chat_template": TEMPLATE,
  }
}

async function writeSparse(path, metadata, tensors, editHeader = (bytes) => bytes) {
  await writeEncodedGguf(
    path,
    metadata,
    tensors.map((one) => ({ ...one, pieces: () => [] })),
  )
  const headerBytes = statSync(path).size
  writeFileSync(path, editHeader(readFileSync(path)))
  truncateSync(path, headerBytes + sizeOf(tensors))
  return path
}

/** With `part`, it holds only the draft layer and what that reads, or all but the draft layer. */
export function sparseModel(name, part = undefined) {
  const inDraft = (one) => one.name.startsWith(`blk.${MODELS[name].layers}.`)
  const isKept = (one) =>
    part === "draft" ? inDraft(one) || !one.name.startsWith("blk.") : part !== "trunk" || !inDraft(one)
  return writeSparse(join(scratchFolder(), `${name}.gguf`), headerOf(name), tensorsOf(name).filter(isKept))
}

/** llama.cpp wants other types for a shard's numbers than the writer has. Each number here is below 65,536. */
function retypeShardKeys(header) {
  const [UINT16, INT32] = [2, 5]
  const typeAt = (bytes, key) => bytes.indexOf(key) + key.length
  header.writeUInt32LE(INT32, typeAt(header, "split.tensors.count"))
  return ["split.no", "split.count"].reduce((bytes, key) => {
    const at = typeAt(bytes, key)
    bytes.writeUInt32LE(UINT16, at)
    return Buffer.concat([bytes.subarray(0, at + 6), bytes.subarray(at + 8)])
  }, header)
}

/** The first of three shards, which holds the header and no tensors. */
export async function sparseShards(name) {
  const tensors = tensorsOf(name)
  const folder = scratchFolder()
  const shards = [[], tensors.slice(0, 300), tensors.slice(300)].map((own, index) => {
    const keys = { "split.no": index, "split.count": 3, "split.tensors.count": tensors.length }
    const path = join(folder, `${name}-0000${index + 1}-of-00003.gguf`)
    return writeSparse(path, { ...keys, ...(index === 0 && headerOf(name)) }, own, retypeShardKeys)
  })
  return (await Promise.all(shards))[0]
}

export function sparseProjector(name) {
  const { width: modelWidth, vision: { width, layers, feedForward } = VISION } = MODELS[name]
  const [patch, side] = [16, 768]
  const linear = (prefix, inputs, outputs) => [
    tensor(`${prefix}.weight`, [inputs, outputs], "F16"),
    tensor(`${prefix}.bias`, [outputs]),
  ]
  const norm = (prefix) => [tensor(`${prefix}.weight`, [width]), tensor(`${prefix}.bias`, [width])]
  const layer = (_, index) => [
    ...linear(`v.blk.${index}.attn_qkv`, width, 3 * width),
    ...linear(`v.blk.${index}.attn_out`, width, width),
    ...linear(`v.blk.${index}.ffn_up`, width, feedForward),
    ...linear(`v.blk.${index}.ffn_down`, feedForward, width),
    ...norm(`v.blk.${index}.ln1`),
    ...norm(`v.blk.${index}.ln2`),
  ]
  const tensors = [
    ...["weight", "weight.1"].map((end) => tensor(`v.patch_embd.${end}`, [patch, patch, 3, width], "F16")),
    tensor("v.patch_embd.bias", [width]),
    tensor("v.position_embd.weight", [width, (side / patch) ** 2]),
    ...Array.from({ length: layers }, layer).flat(),
    ...norm("v.post_ln"),
    ...linear("mm.0", 4 * width, 4 * width),
    ...linear("mm.2", 4 * width, modelWidth),
  ]
  const metadata = {
    "general.architecture": "clip",
    "clip.has_vision_encoder": true,
    "clip.use_gelu": true,
    "clip.projector_type": "qwen3vl_merger",
    "clip.vision.projection_dim": modelWidth,
    "clip.vision.image_size": side,
    "clip.vision.patch_size": patch,
    "clip.vision.embedding_length": width,
    "clip.vision.feed_forward_length": feedForward,
    "clip.vision.block_count": layers,
    "clip.vision.attention.head_count": 16,
    "clip.vision.attention.layer_norm_epsilon": { float: 1e-6 },
    "clip.vision.image_mean": new Float32Array(3).fill(0.5),
    "clip.vision.image_std": new Float32Array(3).fill(0.5),
  }
  return writeSparse(join(scratchFolder(), "mmproj.gguf"), metadata, tensors)
}
