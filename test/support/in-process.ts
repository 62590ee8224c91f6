import { vi } from "vitest"
import { Losses } from "../../adapters/internal/losses.js"
import { providerAdapters } from "../../adapters/registry.js"
import { fold } from "../../adapters/stream/fold.js"
import { Context } from "../../src/engine/llama/context.js"
import { startRuntime } from "../../src/engine/llama/runtime.js"
import { loadDraftModel } from "../../src/engine/model/draft-model.js"
import { loadWeights } from "../../src/engine/model/load.js"
import { ModelFile } from "../../src/engine/model/model-file.js"
import { planMemory } from "../../src/engine/model/plan-memory.js"
import { createGenerator } from "../../src/engine/runner/create-generator.js"
import { createRunner } from "../../src/engine/runner/create-runner.js"
import { startThreads } from "../../src/engine/runner/start-threads.js"

// The real engine without its process or a server, for tests that need it set up in dozens of ways.

export const runtime = await startRuntime()

/**
 * Gives the contexts that are created from now on a KV cache of 32-bit floats. With 16 bits, the way in which tokens
 * are batched moves a logit by some hundredths, which would hide small faults and decide near ties.
 */
export function useExactCaches() {
  const { create } = Context
  // ggml's type 0 is a 32-bit float. Flash attention would round it to 16 bits.
  const exact = { type_k: 0, type_v: 0, flash_attn_type: 0 }
  return vi
    .spyOn(Context, "create")
    .mockImplementation((model, options) =>
      create(model, { ...options, params: { ...options.params, ...exact } }),
    )
}

/** The largest difference between two rows of logits. It is NaN if either has one. */
export function distance(a, b) {
  return a.reduce((most, logit, token) => Math.max(most, Math.abs(logit - b[token])), 0)
}

export async function loadInProcess(path, draftPath = undefined, projector = undefined) {
  const optionsFor = (config) => ({ path, draftPath, projector, bytes: 0, config: { threads: 1, ...config } })
  const file = await ModelFile.read(runtime, path)
  const model = await loadWeights(file, optionsFor({}), await planMemory(file, optionsFor({})))
  const threads = startThreads(model, optionsFor({}).config)
  const draft = await loadDraftModel(model, optionsFor({}))

  /** `overrides` replace parts of the planned shape. */
  async function runner(config = {}, { shortlistsOnGpu: shortlists = false, ...overrides } = {}) {
    const parts = { model, draft: config.draft === false ? undefined : draft, threads, shortlists }
    const { shape } = await planMemory(file, optionsFor(config))
    return createRunner(parts, { ...shape, ...overrides }, optionsFor(config))
  }

  async function generator(config, overrides = {}) {
    const made = await createGenerator(model, await runner(config, overrides), optionsFor(config), () => {})
    let id = 0
    return (body) =>
      new Promise((resolve, fail) => {
        const losses = new Losses()
        const all = []
        const write = (batch) => all.push(...batch) && batch.at(-1).type === "end" && resolve(fold(all))
        made.start(
          id++,
          { request: providerAdapters["openai-chat"].parseRequest({ body }, losses), caller: "" },
          losses,
          { write, fail },
        )
      })
  }
  return { model, draft, threads, runner, generator }
}
