import { expect, test } from "vitest"
import { ProxyError } from "../../../adapters/internal/errors.js"
import { startModel } from "../../../src/engine/process/start-model.js"

/** A machine with CUDA and Vulkan, of which the `broken` ones load a model and die at its first batch. */
function machine(broken, { loads = true } = {}) {
  const calls = []
  const log = []
  function createProcess() {
    let gpu
    return {
      kill: async () => calls.push("kill"),
      async call(method, options) {
        if (method === "load") {
          gpu = options.config.gpu ?? ["cuda", "vulkan"].find((kind) => !options.failedGpus?.includes(kind))
        }
        calls.push(`${method} ${gpu ?? "cpu"}`)
        if (method === "load" ? !loads : broken.includes(gpu)) throw new ProxyError("internal", "it aborted")
        return { gpu }
      },
    }
  }
  const start = (options = { path: "m.gguf", config: {} }) =>
    startModel(createProcess, options, new AbortController().signal, (line) => log.push(line))
  return { calls, log, start }
}

test("a backend that dies at its first batch gives way to the next, and is not tried again", async () => {
  const { calls, log, start } = machine(["cuda"])
  const { info, options } = await start()
  expect(info.gpu).toBe("vulkan")
  expect(calls.splice(0)).toEqual(["load cuda", "warmUp cuda", "kill", "load vulkan", "warmUp vulkan"])
  await start(options)
  expect(calls).toEqual(["load vulkan", "warmUp vulkan"])
  expect(log).toEqual([expect.stringMatching(/cuda backend cannot run m\.gguf.*it aborted/)])
})

test("the CPU is the last resort, and needs no trial batch", async () => {
  const { calls, start } = machine(["cuda", "vulkan"])
  expect((await start()).info.gpu).toBeUndefined()
  expect(calls.at(-1)).toBe("load cpu")
})

test("a backend that the user named is never replaced", async () => {
  const { calls, start } = machine(["cuda"])
  await expect(start({ path: "m.gguf", config: { gpu: "cuda" } })).rejects.toThrow("it aborted")
  expect(calls).toEqual(["load cuda", "warmUp cuda", "kill"])
})

test("a file that does not load is not blamed on the backend", async () => {
  const { calls, start } = machine([], { loads: false })
  await expect(start()).rejects.toThrow("m.gguf could not be loaded")
  expect(calls).toEqual(["load cuda", "kill"])
})
