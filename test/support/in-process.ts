import { Losses } from "../../adapters/internal/losses.js"
import { providerAdapters } from "../../adapters/registry.js"
import { fold } from "../../adapters/stream/fold.js"
import { Generator } from "../../src/engine/generation/text-generator.js"
import { loadModel, startLlama } from "../../src/engine/runners/embedded/load.js"
import { Vocabulary } from "../../src/engine/runners/embedded/vocabulary.js"

// The real engine without its process or a server, for tests that need it set up in dozens of ways.

export const llama = await startLlama(() => {})

export async function loadInProcess(path) {
  const model = await loadModel(llama, { path, bytes: 0, config: {} })
  const vocabulary = new Vocabulary(model)
  async function generator(config) {
    const made = await Generator.create(model, vocabulary, { path, config }, 1, () => {})
    return (body) =>
      new Promise((resolve, fail) => {
        const losses = new Losses()
        const all = []
        const chunks = (batch) => all.push(...batch) && batch.at(-1).type === "end" && resolve(fold(all))
        made.start(
          0,
          { request: providerAdapters["openai-chat"].parseRequest({ body }, losses), caller: "" },
          losses,
          { chunks, fail },
        )
      })
  }
  return { model, generator }
}
