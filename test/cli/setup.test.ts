import { describe, expect, test } from "vitest"
import { checkGpu } from "../../src/cli/doctor/engine.js"
import { findingsAbout } from "../../src/cli/doctor/finding.js"
import { checkMemoryFit } from "../../src/cli/doctor/local-model.js"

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
