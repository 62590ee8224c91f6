import { expect, test } from "vitest"
import { gpuMemory, ignoreUnusedGpu } from "../../../src/engine/model/gpu-memory.js"

// The figures stand for gigabytes, summed over every GPU as node-llama-cpp reports them.
test.each([
  ["a discrete GPU", { total: 8, free: 5, unifiedSize: 0 }, { total: 8, free: 5, shared: false }, undefined],
  [
    "an integrated GPU",
    { total: 16, free: 9, unifiedSize: 16 },
    { total: 16, free: 9, shared: true },
    undefined,
  ],
  ["both", { total: 24, free: 21, unifiedSize: 16 }, { total: 8, free: 5, shared: false }, 7],
  [
    "both, and more in use than the discrete one has",
    { total: 24, free: 10, unifiedSize: 16 },
    { total: 8, free: 0, shared: false },
    7,
  ],
])(
  "with %s, a model is fitted to the memory that llama.cpp uses",
  async (_, state, expected, expectedCap) => {
    const caps = []
    const llama = {
      vramPaddingSize: 1,
      getVramState: async () => state,
      setVramCap: async (bytes) => caps.push(bytes),
    }
    await ignoreUnusedGpu(llama)
    expect([await gpuMemory(llama), caps[0]]).toEqual([expected, expectedCap])
  },
)
