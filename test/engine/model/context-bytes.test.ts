import { expect, test } from "vitest"
import { Context } from "../../../src/engine/llama/context.js"
import { contextCosts, KV_TYPES } from "../../../src/engine/model/context-bytes.js"
import { random } from "../../support/engine.js"
import { loadInProcess } from "../../support/in-process.js"

/** What llama.cpp writes for each cell besides its keys and values: its position and its sequences. */
const CELL_RECORD = 32

/** What a token and a sequence's state really take, going by the size of llama.cpp's saved states. */
async function measure({ model, threads }, kvType) {
  const { id } = KV_TYPES[kvType]
  const context = await Context.create(model.native, {
    params: { n_ctx: 512, n_batch: 256, type_k: id, type_v: id },
    threads,
  })
  const sizes = []
  for (const position of [0, 200]) {
    await context.decode([{ sequenceId: 0, position, tokens: Array(200).fill(65), outputs: 0 }])
    sizes.push(context.memory.stateBytes(0, "whole"))
  }
  return { token: (sizes[1] - sizes[0]) / 200, state: 2 * sizes[0] - sizes[1] }
}

test.each([
  ["llama", "f16"],
  ["lfm2", "f16"],
  ["qwen35", "f16"],
  ["qwen35", "q8_0"],
])("the costs of a %s model with a %s cache are what llama.cpp holds", async (architecture, kvType) => {
  const loaded = await loadInProcess(await random({ architecture, layers: 4, width: 256 }))
  const real = await measure(loaded, kvType)
  const { token, state } = contextCosts(loaded.model.file, { kv_type: kvType }, 0)
  expect([token.vram, state.vram]).toEqual([0, 0])
  expect(Math.abs(token.ram - real.token)).toBeLessThan(CELL_RECORD)
  // A saved state also has a few numbers for each layer.
  expect(Math.abs(state.ram - real.state)).toBeLessThan(256)
})
