import { Losses } from "../../adapters/internal/losses.js"
import { providerAdapters } from "../../adapters/registry.js"
import { fold } from "../../adapters/stream/fold.js"
import { createGenerator } from "../../src/engine/runners/embedded/create-generator.js"
import { loadModel, startLlama } from "../../src/engine/runners/embedded/load.js"
import { EmbeddedVocabulary } from "../../src/engine/runners/embedded/vocabulary.js"

// The real engine without its process or a server, for tests that need it set up in dozens of ways.

export const llama = await startLlama()

export async function loadInProcess(path) {
  const model = await loadModel(llama, { path, bytes: 0, config: {} })
  const vocabulary = new EmbeddedVocabulary(model)
  async function generator(config) {
    const made = await createGenerator(model, vocabulary, { path, config }, 1, () => {})
    return (body) =>
      new Promise((resolve, fail) => {
        const losses = new Losses()
        const all = []
        const write = (batch) => all.push(...batch) && batch.at(-1).type === "end" && resolve(fold(all))
        made.start(
          0,
          { request: providerAdapters["openai-chat"].parseRequest({ body }, losses), caller: "" },
          losses,
          { write, fail },
        )
      })
  }
  return { model, generator }
}
