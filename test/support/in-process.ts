import { Losses } from "../../adapters/internal/losses.js"
import { providerAdapters } from "../../adapters/registry.js"
import { fold } from "../../adapters/stream/fold.js"
import { startRuntime } from "../../src/engine/llama/runtime.js"
import { loadDraftModel } from "../../src/engine/model/draft-model.js"
import { loadWeights } from "../../src/engine/model/load.js"
import { ModelFile } from "../../src/engine/model/model-file.js"
import { createGenerator } from "../../src/engine/runners/embedded/create-generator.js"
import { createRunner } from "../../src/engine/runners/embedded/create-runner.js"
import { startThreads } from "../../src/engine/runners/embedded/start-threads.js"

// The real engine without its process or a server, for tests that need it set up in dozens of ways.

export const runtime = await startRuntime()
export const { llama } = runtime

export async function loadInProcess(path, draftPath = undefined) {
  const optionsFor = (config) => ({ path, draftPath, bytes: 0, config: { threads: 1, ...config } })
  const model = await loadWeights(await ModelFile.read(runtime, path), optionsFor({}))
  const threads = startThreads(model, optionsFor({}).config)

  /** `overrides` replace parts of the plan for memory. */
  async function runner(config = {}, overrides = {}) {
    const options = optionsFor(config)
    const draft = config.draft === false ? undefined : await loadDraftModel(model, options)
    return (await createRunner({ model, draft, threads, overrides }, options)).runner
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
  return { model, threads, runner, generator }
}
