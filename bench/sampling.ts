import { join } from "node:path"
import type { Settings } from "../adapters/internal/settings.js"
import { localModelSchema } from "../src/config/schema.js"
import { loadModel, startLlama } from "../src/engine/runners/embedded/load.js"
import { EmbeddedRunner } from "../src/engine/runners/embedded/runner.js"
import { createSampling } from "../src/engine/runners/embedded/sampling.js"
import { EmbeddedVocabulary } from "../src/engine/runners/embedded/vocabulary.js"
import { zipfModel } from "../test/support/models.js"
import { scratchFolder } from "../test/support/processes.js"
import { setup as makeScratch } from "../test/support/scratch.js"
import { figure, median, printTable } from "./figures.js"

// What one token costs outside the model, with a vocabulary as large as Gemma's.

const WORDS = 262_144
const DRAWS = 200
/** It refuses the three likeliest words, which have over 80% of the probability. */
const REFUSING = "root ::= [b] [d-z] [a-z0]* | [c-z] [a-z0]*"

const SETTINGS: Record<string, Settings> = {
  greedy: { temperature: 0 },
  "temperature 0.7": { temperature: 0.7 },
  "temperature 1": {},
  "top_p 0.95": { topP: 0.95 },
  "top_k 64, top_p 0.95": { topK: 64, topP: 0.95 },
  "top_k 64, a penalty": { topK: 64, presencePenalty: 0.1 },
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now()
  await work()
  return performance.now() - began
}

async function medianOf(measure: () => Promise<number>): Promise<string> {
  const times: number[] = []
  while (times.length < DRAWS) times.push(await measure())
  return figure(median(times))
}

const removeScratch = makeScratch()
try {
  const path = await zipfModel(join(scratchFolder(), "zipf.gguf"), WORDS, 2)
  const model = await loadModel(await startLlama(), {
    path,
    bytes: 0,
    config: localModelSchema.parse({ gguf: path }),
  })
  const context = await model.createContext({ contextSize: 256, threads: 1 })
  const batch = [{ sequenceId: 0, position: 0, tokens: [0], logitsAt: [0] }]
  const row = (await new EmbeddedRunner(context, undefined).decode(batch))[0]?.[0] ?? 0
  const sampling = createSampling(context, new EmbeddedVocabulary(model))
  const rows: string[][] = []
  for (const [name, settings] of Object.entries(SETTINGS)) {
    const sampler = sampling.createSampler(settings, [], 2 * DRAWS)
    const sampled = (gbnf?: string): Promise<string> =>
      medianOf(() => {
        const constraint = { grammar: gbnf ? sampling.startGrammar(gbnf) : undefined, banned: [] }
        return timed(() => sampler.sample(row, constraint))
      })
    rows.push([name, await sampled(), await sampled(REFUSING)])
  }
  const best = await sampling.createSampler({ temperature: 0 }, [], 1).sample(row, { banned: [] })
  rows.push(["20 logprobs", await medianOf(() => timed(() => sampling.logprobs(row, best, 20))), ""])
  printTable(`Milliseconds a token, median of ${DRAWS}`, ["", "free", "the first pick rejected"], rows)
} finally {
  removeScratch()
}
