import { describe, expect, test } from "vitest"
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
})
