import { join } from "node:path"
import { Losses } from "../adapters/internal/losses.js"
import { parseRequest } from "../adapters/openai/chat/inbound/parse-request.js"
import { localModelSchema } from "../src/config/schema.js"
import { startRuntime } from "../src/engine/llama/runtime.js"
import { loadDraftModel } from "../src/engine/model/draft-model.js"
import { loadWeights } from "../src/engine/model/load.js"
import { ModelFile } from "../src/engine/model/model-file.js"
import { planMemory } from "../src/engine/model/plan-memory.js"
import { createGenerator } from "../src/engine/runner/create-generator.js"
import { createRunner } from "../src/engine/runner/create-runner.js"
import { startThreads } from "../src/engine/runner/start-threads.js"
import { PEERS } from "../test/support/processes.js"
import { standInFile } from "./engine/stand-in/model.js"
import { Vocabulary } from "./engine/stand-in/vocabulary.js"
import { figure, median, printTable } from "./figures.js"

// Dragoman's own time in a step of decoding, during which a GPU would wait. It needs no GPU: a tiny model runs on
// the CPU in the way that a GPU runs it, and the engine's clock shows a GPU's time for each of its batches.

/** What the clock shows for a pass of the model, and of its draft layers. */
const PASS_MS = { model: (tokens: number) => 4 + tokens / 8, draftLayers: () => 0.6 }
const SAMPLED = { temperature: 1, top_k: 20, top_p: 0.95, max_tokens: 400 }
const TEXT = { type: "object", properties: { text: { type: "string" } }, required: ["text"] }

const vocabulary = new Vocabulary(join(PEERS, "ggml-vocab-qwen35.gguf"))
const path = await standInFile({ shape: "tiny", vocabulary, draftMisses: 0.2 }, join(PEERS, "stand-ins"))
const runtime = await startRuntime()

const realNow = performance.now.bind(performance)
let [nativeMs, shownMs, batchTokens] = [0, 0, 0]
performance.now = () => realNow() - nativeMs + shownMs
/** Dragoman's own time at each pass of the model: all of it, and that during which no batch was running. */
let passTimes: { own: number; waited: number }[] = []
/** Of its own time, what it has spent between starting a pass of the model and asking for the result. */
let overlappedMs = 0
let passStartedAt: number | undefined
const ownMs = (): number => realNow() - nativeMs

const { c } = runtime
const { llama_process: evaluate, llama_synchronize: synchronize, llama_batch_ext_add_token: addToken } = c
let modelContext: bigint | undefined
Object.assign(c, {
  llama_batch_ext_add_token: (...args: Parameters<typeof addToken>) => {
    batchTokens++
    return addToken(...args)
  },
  llama_process: (...args: Parameters<typeof evaluate>) => {
    modelContext ??= args[0]
    const isModel = args[0] === modelContext
    if (isModel) {
      passStartedAt = ownMs()
      passTimes.push({ own: passStartedAt, waited: passStartedAt - overlappedMs })
    }
    shownMs += PASS_MS[isModel ? "model" : "draftLayers"](batchTokens)
    batchTokens = 0
    const began = realNow()
    const status = evaluate(...args)
    nativeMs += realNow() - began
    return status
  },
  llama_synchronize: Object.assign(
    (...args: Parameters<typeof synchronize>) => {
      if (args[0] === modelContext && passStartedAt) overlappedMs += ownMs() - passStartedAt
      return synchronize(...args)
    },
    { async: synchronize.async },
  ),
})

const options = { path, bytes: 0, config: localModelSchema.parse({ gguf: path, context: 4096, parallel: 1 }) }
const header = await ModelFile.read(runtime, path)
const plan = await planMemory(header, options)
const model = await loadWeights(header, options, plan)
const threads = startThreads(model, options.config)
const draft = await loadDraftModel(model, options)
const shape = { ...plan.shape, snapshots: 31 }
const runners = {
  drafting: await createRunner({ model, draft, threads, shortlists: true }, shape, options),
  plain: await createRunner({ model, threads, shortlists: true }, shape, options),
}

/** The median of a step's own time, and the tokens that a step gave. */
async function measure(kind: keyof typeof runners, content: string, fields: object): Promise<string[]> {
  const config = { ...options.config, draft: kind === "drafting", thinking: false }
  const generator = await createGenerator(model, runners[kind], { ...options, config }, console.warn)
  const request = parseRequest({ body: { messages: [{ role: "user", content }], seed: 1, ...fields } })
  modelContext = undefined
  // The first answers give V8 time to compile.
  for (const id of [0, 1, 2]) {
    passTimes = []
    await new Promise((resolve, fail) =>
      generator.start(id, { request, caller: "", strict: false, written: {} }, new Losses(), {
        write: (chunks) => JSON.stringify(chunks) && chunks.at(-1)?.type === "end" && resolve(undefined),
        fail,
      }),
    )
  }
  await generator.close()
  for (const sequence of runners[kind].sequences) sequence.clear()
  const stepMs = (kind: "own" | "waited"): number =>
    median(passTimes.slice(1).map((times, at) => times[kind] - (passTimes[at]?.[kind] ?? 0)))
  const tokens = (request.settings.maxTokens ?? 0) / passTimes.length
  return [stepMs("own"), stepMs("waited"), tokens, stepMs("waited") / tokens].map(figure)
}

const chain = vocabulary.chain(0)
const file = chain.map(({ text }, at) => ((at + 1) % 60 === 0 ? "changed" : text)).join(" ")
const copying = { temperature: 0, logit_bias: { [String(chain[0]?.token)]: 1 }, max_tokens: chain.length }
const json = { response_format: { type: "json_schema", json_schema: { name: "answer", schema: TEXT } } }
printTable(
  "Dragoman's own time, with 248,320 tokens in the vocabulary",
  ["", "ms a step", "of which a GPU waits", "tokens a step", "ms waited a token"],
  [
    ["prose, without drafts", ...(await measure("plain", "Write", SAMPLED))],
    ["JSON, without drafts", ...(await measure("plain", "Write", { ...SAMPLED, ...json }))],
    ["prose, with draft layers", ...(await measure("drafting", "Write", SAMPLED))],
    ["a copy", ...(await measure("drafting", `Correct this: ${file}`, copying))],
  ],
)
