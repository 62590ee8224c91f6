import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { readGgufFileInfo } from "node-llama-cpp"
import { expect, test } from "vitest"
import { halfToFloat, quantizeQ8 } from "../../src/models/import/quantize.js"
import { ModelStore } from "../../src/models/store.js"
import { scratchFolder } from "../support/processes.js"
import { llamaFiles } from "../support/safetensors.js"
import { serve } from "../support/server.js"

function folderOf(files) {
  const folder = scratchFolder()
  for (const [name, content] of Object.entries(files)) if (content) writeFileSync(join(folder, name), content)
  return folder
}

const obtain = (path, root = scratchFolder()) =>
  new ModelStore(root, {}, () => () => {}, {}).obtain({ kind: "disk", path })

const dequantize = (block) =>
  [...new Int8Array(block.buffer, block.byteOffset + 2, 32)].map(
    (step) => step * halfToFloat(block[0] + 256 * block[1]),
  )

test("Q8_0 keeps each value to within a step of its block's scale", () => {
  expect([0x3c00, 0xc000, 0x0001, 0x7bff].map(halfToFloat)).toEqual([1, -2, 2 ** -24, 65_504])
  for (const scale of [0, 1e-3, 0.9999, 127, 3000]) {
    const values = Float32Array.from({ length: 32 }, (_, at) => Math.sin(at * 3) * scale)
    for (const [at, value] of dequantize(quantizeQ8(values)).entries())
      expect(Math.abs(value - values[at])).toBeLessThanOrEqual(scale / 127)
  }
})

test.each(["F32", "BF16"])(
  "the rows of q and k are interleaved within each head, and those of v are not (%s)",
  async (dtype) => {
    const { path } = await obtain(folderOf(llamaFiles({ dtype })))
    const { tensorInfo } = await readGgufFileInfo(path)
    const rowsOf = (name) => {
      const start = Number(tensorInfo.find((tensor) => tensor.name === `blk.0.${name}.weight`).fileOffset)
      return [0, 1, 2, 3, 32, 33].map((row) =>
        Math.round(dequantize(readFileSync(path).subarray(start + row * 68))[0] * 64),
      )
    }
    expect(["attn_q", "attn_k", "attn_v"].map(rowsOf)).toEqual([
      [0, 16, 1, 17, 32, 48],
      [0, 16, 1, 17, 32, 48],
      [0, 1, 2, 3, 32, 33],
    ])
  },
)

test("a folder is imported once, and llama.cpp runs it with its tokenizer", async () => {
  const args = [
    "--model",
    folderOf(llamaFiles({ config: { rope_scaling: { rope_type: "llama3", factor: 8 } } })),
  ]
  const first = await serve("", { args })
  expect((await first.json("/tokenize", { content: "Hi!<|im_end|>" })).body.tokens).toEqual([258, 33, 257])
  expect(
    (await first.json("/v1/completions", { prompt: "Hi", max_tokens: 2, ignore_eos: true })).body.usage
      .completion_tokens,
  ).toBe(2)
  const second = await serve("", { args, home: first.home })
  expect([first, second].map(({ program }) => program.output.includes("Importing"))).toEqual([true, false])
})

const smolLm3Files = (config = {}) => llamaFiles({ config: { model_type: "smollm3", ...config } })

test("SmolLM3 is imported under its own architecture, and llama.cpp runs it", async () => {
  const folder = folderOf(smolLm3Files({ no_rope_layers: [1], tie_word_embeddings: undefined }))
  const { metadata } = await readGgufFileInfo((await obtain(folder)).path)
  expect(metadata).toMatchObject({
    general: { architecture: "smollm3" },
    smollm3: { block_count: 1, rope: { freq_base: 2_000_000 } },
  })
  const server = await serve("", { args: ["--model", folder] })
  const { body } = await server.json("/v1/completions", { prompt: "Hi", max_tokens: 2, ignore_eos: true })
  expect(body.usage.completion_tokens).toBe(2)
})

const whole = llamaFiles()

test.each([
  [
    llamaFiles({ config: { architectures: ["Qwen3ForCausalLM"], model_type: "qwen3" } }),
    /architecture Qwen3ForCausalLM cannot be imported.*GGUF/,
  ],
  [llamaFiles({ config: { rope_scaling: { rope_type: "yarn" } } }), /yarn rope_scaling cannot be imported/],
  [smolLm3Files({ no_rope_layers: [0] }), /other no_rope_layers cannot/],
  [smolLm3Files({ no_rope_layer_interval: 1 }), /other no_rope_layers cannot/],
  [smolLm3Files({ use_sliding_window: true }), /sliding window cannot/],
  [smolLm3Files({ rope_scaling: { rope_type: "llama3" } }), /SmolLM3 model with llama3 rope_scaling/],
  [llamaFiles({ tokenizer: { pre_tokenizer: { type: "Metaspace" } } }), /pre-tokenizer "Metaspace/],
  [llamaFiles({ tokenizer: { model: { type: "BPE", byte_fallback: true, vocab: {} } } }), /SentencePiece/],
  [llamaFiles({ config: { num_hidden_layers: 2 } }), /lack the tensor model.layers.1/],
  [llamaFiles({ config: { hidden_size: "wide" } }), /config.json: hidden_size/],
  [{ ...whole, "tokenizer.json": undefined }, /tokenizer.json: is missing/],
  [{ ...whole, "model.safetensors": whole["model.safetensors"].subarray(0, 9000) }, /cut short/],
  [{ ...whole, "model.safetensors": "version https://git-lfs.github.com/spec/v1" }, /Git LFS/],
])("what cannot be imported says why, and leaves no file (%#)", async (files, reason) => {
  const root = scratchFolder()
  await expect(obtain(folderOf(files), root)).rejects.toThrow(reason)
  expect(readdirSync(root, { recursive: true }).filter((name) => name.includes(".gguf"))).toEqual([])
})
