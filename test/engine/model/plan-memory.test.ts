import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { SHAPES } from "../../../bench/engine/stand-in/shapes.js"
import { statModel } from "../../../src/models/gguf-files.js"
import { filler, user } from "../../support/engine.js"
import { withPulledLibraries } from "../../support/pulled.js"
import { run, serve } from "../../support/server.js"
import { card, environmentOf, GIB, integrated, loadOn, mac, pc } from "./simulated-machine.js"
import { codingModel, sparseModel, sparseProjector, sparseShards } from "./sparse-models.js"

// A simulated GPU refuses what does not fit, so each model that answers here has stayed within its memory.

const gguf = {}
for (const name of ["27B", "35B-A3B", "9B", "4B"]) gguf[name] = `gguf = '${await sparseModel(name)}'\n`
const sum = (numbers) => numbers.reduce((a, b) => a + b)

/**
 * llama.cpp lays out its working memory for one graph, and enlarges it by about one tensor if another does not fit.
 * A prompt's chunks are sized by the clock, so which tensor that is differs between runs.
 */
const REGROWTH = 0.1e9
/** What a token takes of the 27B's widest tensor. */
const WIDEST_ROW = SHAPES["27b"].feedForward * Float32Array.BYTES_PER_ELEMENT

/** Also checks that the plan has counted all that the model then took of the GPUs. */
async function planOn(machine, lines, regrowth = REGROWTH) {
  const result = await loadOn(machine, lines, [user(filler(8000))])
  expect(result.error).toBeUndefined()
  expect(sum(result.peaks)).toBeLessThanOrEqual(result.planned.gpus + regrowth)
  return result
}

describe("on a tight card", () => {
  test("a window shrinks to what an agent needs before any layer leaves", async () => {
    const { window, layers, allLayers } = await planOn(pc([card(20.75)]), gguf["27B"])
    expect(layers).toBe(allLayers)
    expect(window).toBeGreaterThanOrEqual(49_152)
    expect(window).toBeLessThan(65_536)
  })

  test("a context that is set is kept, and decides how many layers fit", async () => {
    const short = await planOn(pc([card(8)]), `${gguf["9B"]}context = 8192`)
    const long = await planOn(pc([card(8)]), `${gguf["9B"]}context = 131072`)
    expect(short).toMatchObject({ window: 8192, layers: 34, warning: undefined })
    expect(long.window).toBe(131_072)
    expect(long.layers).toBeLessThan(30)
  })

  test.for([
    ["4B", 8],
    ["27B", 24],
  ])("a %s that fills a card of %d GB still gives embeddings", async ([name, gib]) => {
    const server = await serve(`[models.m]\n${gguf[name]}`, { env: environmentOf(pc([card(gib)])) })
    const { status, body } = await server.json("/v1/embeddings", { model: "m", input: filler(1500) })
    await server.program.stop()
    expect([status, body.error]).toEqual([200, undefined])
  })

  test("the layers are placed for as many sequences as parallel asks for", async () => {
    const results = []
    for (const parallel of [2, 16])
      results.push(await planOn(pc([card(16)], 64), `${gguf["27B"]}parallel = ${parallel}`))
    const [two, many] = results
    expect([two.sequences, many.sequences]).toEqual([2, 16])
    expect(Math.min(two.window, many.window)).toBeGreaterThanOrEqual(49_152)
    expect(many.layers).toBeLessThan(two.layers)
  })

  test("draft layers, a draft file and a projector each take the place of some layers", async () => {
    const layersWith = async (lines) => (await planOn(pc([card(6)]), lines)).layers
    const plain = await layersWith(`${gguf["9B"]}draft = false`)
    const drafting = await layersWith(gguf["9B"])
    const seeing = await layersWith(`${gguf["9B"]}mmproj = '${await sparseProjector("9B")}'`)
    // A draft file has an output matrix of its own.
    const [trunk, draft] = [await sparseModel("9B", "trunk"), await sparseModel("9B", "draft")]
    const separate = await planOn(pc([card(6)]), `gguf = '${trunk}'\ndraft = '${draft}'`)
    expect(drafting).toBeLessThan(plain)
    expect(seeing).toBeLessThan(drafting)
    expect(separate.drafts).toBe(true)
    expect(separate.layers).toBeLessThan(drafting)
  })

  test.each([true, false])(
    "with draft = %s, a mixture gives up experts, and no layer or window",
    async (draft) => {
      const result = await planOn(pc([card(8)]), `${gguf["35B-A3B"]}draft = ${draft}`)
      expect(result).toMatchObject({ window: 65_536, layers: 42 })
      expect(result.cpuExperts).toBeGreaterThan(30)
    },
  )

  test("a large micro_batch takes the place of some layers", async () => {
    const layersWith = async (size) => {
      const lines = `${gguf["27B"]}context = 8192\nmicro_batch = ${size}`
      return (await planOn(pc([card(12)]), lines, size * WIDEST_ROW)).layers
    }
    expect(await layersWith(4096)).toBeLessThan(await layersWith(512))
  })

  test("what other programs hold of it is left to them", async () => {
    const { layers, peaks } = await planOn(pc([card(24, 18)]), gguf["9B"])
    expect(layers).toBeLessThan(34)
    expect(peaks[0]).toBeLessThan(5.5 * GIB)
  })

  test("a model runs on the CPU if there is no room for a single layer", async () => {
    const result = await loadOn(pc([card(8, 7.5)], 12), gguf["4B"])
    expect(result).toMatchObject({ device: "CPU, 1 thread", window: 65_536, peaks: [0] })
  })

  test("gpu_layers is kept, and the log says why the window is short", async () => {
    const { layers, window, warning } = await planOn(pc([card(8)]), `${gguf["9B"]}gpu_layers = 99`)
    expect(layers).toBe(34)
    expect(warning).toContain(
      `window of ${window} tokens, which is short for an agent, because the GPU is full`,
    )
  })

  test("gpu_layers that cannot fit are refused before any of them is loaded", async () => {
    const { error } = await loadOn(pc([card(8)]), `${gguf["27B"]}gpu_layers = 99`)
    expect(error).toMatch(/needs about 16\.\d GB of GPU 0 .* and 8\.1 GB are free \(gpu_layers/)
  })
})

test("a split model has the size and the plan of the whole, though its first shard holds no tensors", async () => {
  const first = await sparseShards("27B")
  expect((await statModel(first)).bytes / codingModel("27B").fileBytes).toBeCloseTo(1, 2)
  const { reply: _, ...whole } = await planOn(pc([card(16)]), gguf["27B"])
  expect(whole.layers).toBeLessThan(whole.allLayers)
  expect(await planOn(pc([card(16)]), `gguf = '${first}'`)).toMatchObject(whole)
})

describe("with several GPUs", () => {
  test("an integrated one beside a card adds nothing", async () => {
    const { planned, window } = await planOn(pc([card(8)]), gguf["4B"])
    const both = await planOn({ ...pc([integrated(16), card(8)]), backend: "Vulkan" }, gguf["4B"])
    expect(both).toMatchObject({ device: "GPU 1 (vulkan)", planned, window })
    expect(both.peaks[0]).toBe(0)
  })

  test("two cards hold a model that neither holds alone", async () => {
    const result = await planOn(pc([card(16), card(12)]), gguf["27B"])
    expect(result).toMatchObject({ device: "GPU 0 and GPU 1 (cuda)", layers: 66, window: 65_536 })
  })

  test.each(["27B", "35B-A3B"])("the %s fills two small cards, and each keeps its margin", async (name) => {
    const machine = pc([card(12), card(8)])
    const { window, peaks } = await planOn(machine, `${gguf[name]}mmproj = '${await sparseProjector(name)}'`)
    expect(window).toBeGreaterThanOrEqual(49_152)
    for (const [index, { total, others }] of machine.gpus.entries()) {
      expect(peaks[index]).toBeLessThan(total - others - GIB / 2)
      expect(peaks[index]).toBeGreaterThan(total - others - 2 * GIB)
    }
  })
})

describe("where the main memory is the limit", () => {
  test("an integrated GPU takes no more than is free of it, and the log says why the window is short", async () => {
    const machine = pc([integrated(8)], 9)
    const { planned, warning } = await planOn(machine, gguf["4B"])
    expect(planned.gpus + planned.ram).toBeLessThanOrEqual(machine.free)
    expect(warning).toContain("short for an agent, because this machine can spare 5.4 GB")
  })

  test("the 4B leaves a Mac of 24 GB more than half of its memory", async () => {
    const { planned } = await planOn(mac(24), gguf["4B"])
    expect(planned.gpus + planned.ram).toBeLessThan(12 * GIB)
  })

  test("two models on a Mac leave its user's share between them", async () => {
    const toml = `[models.a]\n${gguf["4B"]}[models.b]\n${gguf["9B"]}`
    const server = await serve(toml, { env: environmentOf(mac(24)) })
    for (const model of ["a", "b"])
      await server.json("/v1/chat/completions", { model, messages: [user("Hi")], max_tokens: 1 })
    const { models } = (await server.json("/admin/status")).body
    await server.program.stop()
    expect(models).toHaveLength(2)
    expect(sum(models.map(({ memoryBytes }) => memoryBytes))).toBeLessThanOrEqual(18 * GIB)
  })

  test("a Mac loads a model that it cannot spare the memory for only if its context is set", async () => {
    expect((await loadOn(mac(16), gguf["27B"])).error).toContain("with a context set, it loads anyway")
    const { window, warning } = await planOn(mac(16), `${gguf["27B"]}context = 8192`)
    expect([window, warning]).toEqual([8192, expect.stringContaining("this Mac can spare 12.9 GB")])
  })

  test.each([
    ["by far", pc([card(8)], 16)],
    ["beside an agent's window", pc([], 26.5)],
  ])("a mixture that does not fit in it %s keeps its window, with a warning", async (_, machine) => {
    const { window, warning } = await planOn(machine, gguf["35B-A3B"])
    expect([window, warning]).toEqual([65_536, expect.stringMatching(/of main memory .* can spare/)])
  })
})

test("doctor plans each model as if the card were free, since a server may hold that very model", async () => {
  const home = withPulledLibraries()
  const tables = [
    `[models.small]\n${gguf["4B"]}`,
    `[models.large]\n${gguf["27B"]}`,
    `[models.forced]\n${gguf["27B"]}gpu_layers = 99`,
  ]
  writeFileSync(join(home, "dragoman.toml"), tables.join("\n"))
  const { stdout } = await run(["doctor"], { home, env: environmentOf(pc([card(12, 11)])) })
  expect(stdout).toMatch(/^ok +model small: needs about .* on GPU 0 \(cuda\), 34 of 34 layers$/m)
  expect(stdout).toMatch(/^warn +model large: .* [34]\d of 66 layers: the GPU has no room for more$/m)
  expect(stdout).toMatch(/^FAIL +model forced: needs about .* of GPU 0/m)
})
