import { afterAll, beforeAll, describe, expect, test } from "vitest"
import { WITH_DRAFT_LAYERS } from "../../support/draft-models.js"
import { filler, random, user } from "../../support/engine.js"
import { loadInProcess } from "../../support/in-process.js"
import { card, loadOn, pc, serveOn } from "./simulated-machine.js"

// Small models with random weights, on simulated GPUs that compute. So their answers can be compared with the CPU's.

const path = await random({ architecture: "glm4moe", layers: 8 })
const gguf = `gguf = '${path}'\ncontext = 1024\nparallel = 1\n`
/** Of one layer: three matrices for each of four experts, in 32-bit floats. */
const EXPERT_BYTES = 3 * 4 * 64 * 128 * 4
const SETTINGS = {
  cpu: "gpu_layers = 0",
  one: "gpu_split = [1]",
  second: "gpu_split = [0, 1]",
  uneven: "gpu_split = [1, 2]",
  both: "",
  noExperts: "gpu_split = [1]\ncpu_experts = true",
  someExperts: "gpu_split = [1]\ncpu_experts = 3",
  allExperts: "gpu_split = [1]\ncpu_experts = false",
  smallBatch: "gpu_split = [1]\nmicro_batch = 64",
  tooMany: "gpu_split = [1, 1, 1]",
  zeros: "gpu_split = [0, 0]",
}

let server
const results = {}
async function load(name) {
  results[name] ??= await server.load(name, [user(filler(300))], { max_tokens: 4, logprobs: true })
  return results[name]
}
beforeAll(async () => {
  const tables = Object.entries(SETTINGS).map(([name, lines]) => [name, gguf + lines])
  server = await serveOn(pc([card(8), card(8)]), Object.fromEntries(tables), { computes: true })
})
afterAll(() => server.stop())

test.each(["both", "uneven", "noExperts", "someExperts", "smallBatch"])(
  "the model %s answers as on the CPU",
  async (name) => {
    const tokensOf = async (model) => (await load(model)).reply.choices[0].logprobs.content
    const expected = (await tokensOf("cpu")).map(({ bytes, logprob }) => ({
      bytes,
      logprob: expect.closeTo(logprob, 1),
    }))
    expect(expected).toHaveLength(4)
    expect(await tokensOf(name)).toMatchObject(expected)
  },
)

test.each(Object.keys(WITH_DRAFT_LAYERS))(
  "%s answers alike on two GPUs, partly on them, and on the CPU",
  async (kind) => {
    const [model, draft] = await WITH_DRAFT_LAYERS[kind]()
    const all = `gguf = '${model}'\n${draft ? `draft = '${draft}'` : ""}\n`
    const tables = { all, part: `${all}gpu_layers = 2`, cpu: `${all}gpu_layers = 0` }
    const own = await serveOn(pc([card(8), card(8)]), tables, { computes: true })
    const answers = []
    for (const name of Object.keys(tables)) {
      const { drafts, reply } = await own.load(name, [user(filler(100))], {
        max_tokens: 12,
        ignore_eos: true,
      })
      expect(drafts).toBe(true)
      answers.push(reply.choices[0].message.content)
    }
    await own.stop()
    expect(new Set(answers).size).toBe(1)
  },
)

describe("cpu_experts", () => {
  test.each([
    ["noExperts", 8],
    ["someExperts", 3],
    ["allExperts", 0],
  ])("keeps the experts of the model %s off the GPU, in %i layers", async (name, cpuExperts) => {
    const [all, result] = [await load("one"), await load(name)]
    expect(result).toMatchObject({ layers: 9, cpuExperts })
    const saved = (all.peaks[0] - result.peaks[0]) / EXPERT_BYTES
    expect(Math.abs(saved - cpuExperts)).toBeLessThan(1.5)
  })

  test("changes nothing for a model that has none", async () => {
    const dense = await loadOn(pc([card(8)]), `gguf = '${await random()}'\ncpu_experts = true`)
    expect(dense).toMatchObject({ layers: 3, cpuExperts: 0 })
  })
})

describe("gpu_split", () => {
  test("leaves out a GPU whose share is 0, or is not given", async () => {
    const [first, second] = [await load("one"), await load("second")]
    expect([first.device, first.peaks[1]]).toEqual(["GPU 0 (cuda)", 0])
    expect([second.device, second.peaks[0]]).toEqual(["GPU 1 (cuda)", 0])
  })

  test("moves layers to the GPU with the larger share", async () => {
    const [even, uneven] = [await load("both"), await load("uneven")]
    expect(even.peaks[0] - uneven.peaks[0]).toBeGreaterThan(EXPERT_BYTES)
    expect(uneven.peaks[1] - even.peaks[1]).toBeGreaterThan(EXPERT_BYTES)
  })

  test("is refused if it has too many shares, or none", async () => {
    expect((await load("tooMany")).error).toContain("gpu_split has 3 numbers, for these GPUs: GPU 0, GPU 1")
    expect((await load("zeros")).error).toContain("gpu_split needs a number above 0")
  })
})

describe("micro_batch", () => {
  test("sets the size of llama.cpp's batches, also on a CPU", async () => {
    const { runner } = await loadInProcess(path)
    const sizeWith = async (micro_batch) => (await runner({ micro_batch, parallel: 1 })).batchSize
    expect([await sizeWith(undefined), await sizeWith(64), await sizeWith(1500)]).toEqual([512, 64, 1500])
  })

  test("saves a GPU's memory when it is small", async () => {
    expect((await load("smallBatch")).peaks[0]).toBeLessThan((await load("one")).peaks[0] - 1e6)
  })
})
