import { readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, test } from "vitest"
import { recommend } from "../../../src/cli/init/choose-default.js"
import { fitsMachine, tokensPerSecond } from "../../../src/cli/init/machine.js"
import { memoryFor } from "../../../src/models/coding-models.js"
import { CODING_CONTEXT } from "../../../src/models/context-sizes.js"
import { png, showing } from "../../support/pictures.js"
import { ROOT } from "../../support/processes.js"
import { card, GIB, mac, pc, serveOn } from "./simulated-machine.js"
import { codingModel, sparseModel, sparseProjector } from "./sparse-models.js"

// The table of plans in docs/memory.md. Each model is loaded with its projector, and is shown the largest image.

const NAMES = ["27B", "35B-A3B", "9B", "4B"]
const MACHINES = [
  ...[6, 8, 12, 16, 24].map((gib) => [`${gib} GB card`, pc([card(gib)])]),
  ...[16, 24].map((gib) => [`${gib} GB Mac`, mac(gib)]),
]
const MANUAL = readFileSync(join(ROOT, "docs/memory.md"), "utf8").split("\n")
const LARGEST_IMAGE = showing("openai-chat", png(2048, 2048, Buffer.alloc(2048 * (1 + 3 * 2048))), "What?")

const files = {}
for (const name of NAMES) files[name] = { gguf: await sparseModel(name), mmproj: await sparseProjector(name) }
const TABLES = Object.fromEntries(
  NAMES.map((name) => [name, `gguf = '${files[name].gguf}'\nmmproj = '${files[name].mmproj}'`]),
)

const gigabytes = (bytes) => (bytes / 1e9).toFixed(1)

function cellsOf({ error, window, sequences, layers, allLayers, cpuExperts, peaks, planned }) {
  if (error) {
    const [, needs, spare] = /needs about (\S+) GB of main memory .* this Mac can spare (\S+) GB/.exec(error)
    return [`refused: needs ${needs} GB of ${spare}`, "", "", "", "", ""]
  }
  const onGpu = layers === allLayers ? "all" : `${layers} of ${allLayers}`
  return [
    window.toLocaleString("en"),
    sequences,
    onGpu,
    cpuExperts || "",
    gigabytes(peaks[0]),
    gigabytes(planned.ram),
  ]
}

test.each(NAMES)("the stand-ins for the %s have the sizes of the published files", (name) => {
  const { fileBytes, projectorBytes } = codingModel(name)
  expect(statSync(files[name].gguf).size / fileBytes).toBeCloseTo(1, 2)
  expect(statSync(files[name].mmproj).size / projectorBytes).toBeCloseTo(1, 2)
})

describe.each(MACHINES)("on a %s", (label, machine) => {
  const [gpu] = machine.gpus
  const isMac = machine.backend === "MTL"
  const asInitSees = {
    cores: 16,
    memory: machine.memory,
    gpu: { kind: isMac ? "metal" : "cuda", names: [], memory: gpu.total, unified: isMac },
  }
  let server
  beforeAll(async () => {
    server = await serveOn(machine, TABLES)
  })
  afterAll(() => server.stop())

  test.each(NAMES)("the %s has an agent's window within the memory, or says why not", async (name) => {
    const result = await server.load(name, LARGEST_IMAGE)
    const model = codingModel(name)
    const isChosen = recommend(asInitSees) === model
    const row = [label, isChosen ? `**${name}**` : name, ...cellsOf(result)]
    expect
      .soft(MANUAL.find((line) => line.replaceAll("*", "").startsWith(`| ${label} | ${name} |`)))
      .toBe(`| ${row.join(" | ")} |`.replace(/ +/g, " "))

    // `init` has only an estimate, since it chooses before the download.
    const footprint = { ...model, memory: memoryFor(model, CODING_CONTEXT) }
    expect(fitsMachine(footprint, asInitSees)).toBe(!result.error)
    if (result.error) return expect(isChosen).toBe(false)
    const isAllOnCard = !isMac && result.layers === result.allLayers && result.cpuExperts === 0
    expect(tokensPerSecond(footprint, asInitSees) === Number.POSITIVE_INFINITY).toBe(isAllOnCard)

    const { window, drafts, warning, reply, planned, peaks } = result
    expect(window).toBeGreaterThanOrEqual(49_152)
    expect([drafts, warning]).toEqual([true, undefined])
    expect(reply.usage.prompt_tokens).toBeGreaterThan(4096)
    expect(peaks[0]).toBeLessThanOrEqual(planned.gpus)
    expect(peaks[0]).toBeGreaterThan(planned.gpus - 0.2e9)
    expect(planned.gpus).toBeLessThan(gpu.total - gpu.others - GIB / 2)
    if (isMac) expect(planned.gpus + planned.ram).toBeLessThanOrEqual(0.75 * machine.memory)
    else expect(planned.ram).toBeLessThanOrEqual(machine.free)
  })
})
