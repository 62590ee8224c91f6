import { describe, expect, test } from "vitest"
import { checkGpu } from "../../src/cli/doctor/engine.js"
import { findingsAbout } from "../../src/cli/doctor/finding.js"
import { checkMemoryFit } from "../../src/cli/doctor/local-model.js"
import { draftConfig } from "../../src/cli/init/draft.js"
import { parseConfig } from "../../src/config/config.js"
import { PRESETS } from "../../src/config/presets.js"
import { CODING_MODELS, chooseModel } from "../../src/models/coding-models.js"

const GB = 2 ** 30

describe("init", () => {
  test.each([
    [32, 24, "Qwen3.8-27B", 65_536],
    [128, 0, "Qwen3.6-35B-A3B", 65_536],
    [32, 8, "Qwen3.6-35B-A3B", 65_536],
    [16, 0, "Qwen3.5-9B", 65_536],
    [8, 12, "Qwen3.5-9B", 65_536],
    [8, 0, "Qwen3.5-4B", 65_536],
    [6, 0, "Qwen3.5-4B", undefined],
    [4, 2, undefined, undefined],
  ])("with %i GB of memory and %i GB on the GPU chooses %s", (ram, vram, name, context) => {
    const model = chooseModel(ram * GB, vram * GB)
    expect([model?.source, model?.context]).toEqual([name && `hf:unsloth/${name}-GGUF:Q4_K_M`, context])
  })

  test.each([
    [{ model: CODING_MODELS[0], machine: "a machine" }, ["coder"]],
    [{ obstacle: "Two\nlines" }, []],
  ])("writes a valid file for every preset that has a key", (local, models) => {
    const providers = Object.entries(PRESETS).filter(([, preset]) => preset.api_key_env)
    const env = Object.fromEntries(providers.map(([, preset]) => [preset.api_key_env, "k"]))
    const config = parseConfig(draftConfig({ local, providers }), "", env)
    expect([...config.models.keys()]).toEqual(models)
    expect([...config.providers.keys()]).toEqual(
      providers.map(([name]) => name).filter((name) => name !== "azure"),
    )
  })
})

describe("doctor", () => {
  const gpu = { kind: "cuda", names: ["Card"], memory: 8e9, unified: false }

  test.each([
    [7e9, gpu, "ok"],
    [20e9, gpu, "warn"],
    [25e9, gpu, "fail"],
    [20e9, { ...gpu, unified: true }, "fail"],
    [15e9, undefined, "ok"],
  ])("checks whether %i bytes fit in 16 GB and a GPU", (bytes, card, level) => {
    expect(checkMemoryFit(findingsAbout("m"), { bytes, contextSize: 1 }, 16e9, card).level).toBe(level)
  })

  const vulkan = { ...gpu, kind: "vulkan", names: ["Intel Iris Xe", "NVIDIA GeForce RTX 4060"] }
  test.each([
    [
      { gpu: vulkan, drivers: ["vulkan"] },
      false,
      /Vulkan backend, with 8.0 GB, not counting an integrated.*CUDA Toolkit/,
    ],
    [{ drivers: [] }, true, /on the CPU.*CUDA Toolkit/],
    [
      { gpu: vulkan, drivers: ["cuda", "vulkan"] },
      true,
      /driver for cuda, but.*Vulkan backend.*update its driver/,
    ],
    [{ gpu, drivers: ["cuda", "vulkan"] }, true, /^Card, through the CUDA backend, with 8.0 GB $/],
  ])("says which backend runs on %j, and how to get CUDA", (hardware, hasNvidiaDriver, expected) => {
    const { text, advice = "" } = checkGpu(hardware, hasNvidiaDriver)
    expect(`${text} ${advice}`).toMatch(expected)
  })

  test("warns of a GPU driver that the engine cannot use", () => {
    const levels = [{ gpu, drivers: ["cuda"] }, { drivers: [] }, { drivers: ["cuda"] }].map(
      (one) => checkGpu(one).level,
    )
    expect(levels).toEqual(["ok", "ok", "warn"])
  })
})
