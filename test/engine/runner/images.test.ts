import { join } from "node:path"
import { expect, test, vi } from "vitest"
import { logprobsOf, textsOf } from "../../support/answers.js"
import { random } from "../../support/engine.js"
import { randomProjector } from "../../support/models.js"
import { drawing, showing } from "../../support/pictures.js"
import { scratchFolder } from "../../support/processes.js"
import { withPulledLibraries } from "../../support/pulled.js"

// The libraries are chosen as this module is imported.
vi.stubEnv("DRAGOMAN_HOME", withPulledLibraries())
const { loadInProcess, useExactCaches } = await import("../../support/in-process.js")
useExactCaches()

const PLAN = { contextSize: 1024, capacity: 2048, sequences: 2, batchSize: 128 }

test.for([
  ["gemma3", "gemma3", {}],
  ["qwen35", "qwen3vl_merger", { draftLayer: true }],
])("%s reads images alike with the GPU's way of reading logits", async ([architecture, kind, options]) => {
  const model = await random({ architecture, ...options, letters: true, context: 4096 })
  const projector = await randomProjector(join(scratchFolder(), "mmproj.gguf"), kind)
  const engine = await loadInProcess(model, undefined, projector)
  const plain = await engine.generator({}, PLAN)
  const shortlisted = await engine.generator({}, { ...PLAN, shortlistsOnGpu: true })
  const messages = []
  for (const picture of [drawing("red circle", 96, 64), drawing("green triangle", 320, 240)]) {
    messages.push(...showing("openai-chat", picture, "What is this?"))
    const asked = { messages, temperature: 0, max_tokens: 8, ignore_eos: true, logprobs: true }
    const [expected, answer] = [await plain(asked), await shortlisted(asked)]
    expect(logprobsOf(expected)).toHaveLength(8)
    expect(textsOf(answer)).toEqual(textsOf(expected))
    expect(logprobsOf(answer)).toEqual(logprobsOf(expected).map((logprob) => expect.closeTo(logprob, 2)))
    messages.push({ role: "assistant", content: "A shape" })
  }
})
