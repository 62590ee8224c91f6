import { expect, test } from "vitest"
import { chooseRunner } from "../../../src/engine/runners/choose-runner.js"
import { contextBudget } from "../../../src/engine/runners/llama-server/plan-context.js"
import { random } from "../../support/engine.js"

const GB = 1e9
const [dense, mixture] = [await random(), await random({ architecture: "glm4moe" })]
const drafting = await random({ architecture: "glm4moe", draftLayer: true })
const CURRENT = { path: "/bin/llama-server", state: "current", version: "0.9.0" }
const OLDER = { ...CURRENT, state: "older" }
const SMALL_GPU = { memory: 8 * GB, unified: false }
const BIG_MIXTURE = { path: mixture, needs: { isMixture: true, bytes: 20 * GB, gpu: SMALL_GPU } }
const SEER = { projector: "mmproj.gguf" }
const ASKED = { engine: "llama-server" }

function choose({ path = dense, projector, config = {}, needs = {}, program = CURRENT, hasGpu = true }) {
  const probes = {
    readNeeds: async () => needs ?? undefined,
    findProgram: async () => program ?? undefined,
    hasGpu: async () => hasGpu,
  }
  return chooseRunner({ path, projector, config }, probes)
}

test.each([
  ["a projector", SEER, "llama-server", /vision projector/],
  ["a mixture larger than the GPU", BIG_MIXTURE, "llama-server", /does not fit the GPU/],
  ["server_args", { config: { server_args: ["--cpu-moe"] } }, "llama-server", /server_args/],
  ["engine set", { config: ASKED }, "llama-server", /engine = "llama-server"/],
  ["a projector, and engine set", { ...SEER, config: { engine: "embedded" } }, "embedded", /engine =/],
  ["a template flag", { config: { server_args: ["--chat-template-file", "a"] } }, "passthrough", /template/],
  ["an encoder", { config: ASKED, needs: { isEncoder: true } }, "passthrough", /encoder/],
  ["an unknown tokenizer", { config: ASKED, needs: null }, "passthrough", /tokenizer/],
])("the runner for a model with %s", async (_, given, runner, reason) => {
  expect(await choose(given)).toMatchObject({ runner, reason: expect.stringMatching(reason) })
})

test.each([
  ["a dense model larger than the GPU", { needs: { bytes: 20 * GB, gpu: SMALL_GPU } }],
  ["a mixture that fits", { path: mixture, needs: { ...BIG_MIXTURE.needs, bytes: 6 * GB } }],
  ["a mixture without a GPU", { path: mixture, needs: { ...BIG_MIXTURE.needs, gpu: undefined } }],
  [
    "a mixture on a Mac",
    { path: mixture, needs: { ...BIG_MIXTURE.needs, gpu: { memory: GB, unified: true } } },
  ],
  ["a mixture that is placed by hand", { ...BIG_MIXTURE, config: { gpu_layers: 10 } }],
  ["a model with draft layers", { path: drafting, needs: { ...BIG_MIXTURE.needs, bytes: 6 * GB } }],
])("%s stays on the embedded runner, with no advice", async (_, given) => {
  expect(await choose(given)).toEqual({ runner: "embedded", reason: expect.stringMatching(/needs nothing/) })
})

test.each([
  [{ ...SEER, program: null }, "embedded", /not installed/, /cannot read images/],
  [{ ...SEER, program: OLDER }, "embedded", /older than v/, /cannot read images/],
  [{ ...BIG_MIXTURE, hasGpu: false }, "embedded", /cannot use the GPU/, /whole layers run on the CPU/],
  [{ config: ASKED, program: OLDER }, "passthrough", /older than v/, /API keys share that cache/],
])("without a suitable build, it says what is missing (%#)", async (given, runner, reason, lack) => {
  const choice = await choose(given)
  expect(choice).toMatchObject({ runner, reason: expect.stringMatching(reason) })
  expect(choice.advice).toMatch(lack)
  expect(choice.advice).toContain("dragoman pull llama-server")
})

test("a model that is larger than the GPU leaves a quarter of it for contexts", () => {
  expect(contextBudget(20 * GB, 8 * GB, 64 * GB)).toBe(2 * GB)
  expect(contextBudget(2 * GB, 8 * GB, 64 * GB)).toBe(6 * GB - 1024 ** 3)
})
