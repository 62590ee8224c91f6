import { join } from "node:path"
import type { Settings } from "../adapters/internal/settings.js"
import { localModelSchema } from "../src/config/schema.js"
import { startRuntime } from "../src/engine/llama/runtime.js"
import { loadWeights } from "../src/engine/model/load.js"
import { ModelFile } from "../src/engine/model/model-file.js"
import { planMemory } from "../src/engine/model/plan-memory.js"
import { createRunner } from "../src/engine/runner/create-runner.js"
import { startThreads } from "../src/engine/runner/start-threads.js"
import { createSampling } from "../src/engine/sampling/create-sampling.js"
import type { Logits } from "../src/engine/sampling/logits.js"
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

function timed(work: () => unknown): number {
  const began = performance.now()
  work()
  return performance.now() - began
}

function medianOf(measure: () => number): string {
  return figure(median(Array.from({ length: DRAWS }, measure)))
}

const removeScratch = makeScratch()
try {
  const path = await zipfModel(join(scratchFolder(), "zipf.gguf"), WORDS, 2)
  const config = localModelSchema.parse({ gguf: path, context: 256, parallel: 1, threads: 1 })
  const options = { path, bytes: 0, config }
  const file = await ModelFile.read(await startRuntime(), path)
  const plan = await planMemory(file, options)
  const model = await loadWeights(file, options, plan)
  const runner = await createRunner({ model, threads: startThreads(model, config) }, plan.shape, options)
  const row = (
    await runner.decode([{ sequenceId: 0, position: 0, tokens: [0], outputs: 1 }])
  )[0]?.[0] as Logits
  const sampling = createSampling(model.native.tokenizer, model.vocabulary)
  const rows: string[][] = []
  for (const [name, settings] of Object.entries(SETTINGS)) {
    const sampler = sampling.createSampler(settings, [])
    const sampled = (gbnf?: string): string =>
      medianOf(() => {
        const constraint = { grammar: gbnf ? sampling.startGrammar(gbnf) : undefined, banned: [] }
        const ms = timed(() => sampler.sample(row, constraint))
        constraint.grammar?.dispose()
        return ms
      })
    rows.push([name, sampled(), sampled(REFUSING)])
  }
  const best = sampling.createSampler({ temperature: 0 }, []).sample(row, { banned: [] })
  rows.push(["20 logprobs", medianOf(() => timed(() => sampling.logprobs(row, best, 20))), ""])
  printTable(`Milliseconds a token, median of ${DRAWS}`, ["", "free", "the first pick rejected"], rows)
} finally {
  removeScratch()
}
