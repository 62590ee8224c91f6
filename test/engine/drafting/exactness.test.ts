import { beforeEach, describe, expect, test, vi } from "vitest"
import { StepCosts } from "../../../src/engine/drafting/step-costs.js"
import { ASKED, logprobsOf, textsOf } from "../../support/answers.js"
import { random, user } from "../../support/engine.js"
import { loadInProcess, useExactCaches } from "../../support/in-process.js"

// Drafts that are copied from the request. Those of draft layers are in runner/draft-layers.test.ts.

useExactCaches()
// Drafts are made free, so that what is drafted does not depend on this machine's timing.
// The longest ones leave no rows for a second stream, and have their own test.
vi.spyOn(StepCosts.prototype, "record").mockImplementation(() => {})
const cost = vi.spyOn(StepCosts.prototype, "estimate")
beforeEach(() => {
  cost.mockImplementation(({ length }) => (length < 63 ? 1 : Number.POSITIVE_INFINITY))
})

const predicted = (content) => ({ prediction: { type: "content", content } })
/** Right for stretches, and wrong between them. */
const damaged = (text) => text.replace(/(.{37})./g, "$1?")

describe.each([
  ["plain", "llama"],
  ["sliding-window", "gemma3"],
  ["convolutional hybrid", "lfm2"],
  ["delta-net hybrid", "qwen35"],
])("on a %s model", async (_, architecture) => {
  const { generator } = await loadInProcess(await random({ architecture }))
  const [plain, drafting] = [await generator({ draft: false, parallel: 2 }), await generator({ parallel: 2 })]

  // With one seed, the sampler draws the same numbers. Equal answers then mean equal distributions at every token.
  test.each([
    ["greedy", { temperature: 0, frequency_penalty: 1 }],
    ["sampled", { seed: 5 }],
    ["sampled under a grammar", { seed: 6, top_k: 20, grammar: 'root ::= ([a-m] [a-z] "-"?)+' }],
  ])("an answer that is %s is the same with drafts, and so are its logprobs", async (_, settings) => {
    const asked = { ...ASKED, ...settings, logprobs: true, ignore_eos: true }
    const without = await plain(asked)
    const drafted = await drafting({ ...asked, ...predicted(damaged(textsOf(without)[0])) })
    expect(textsOf(drafted)).toEqual(textsOf(without))
    const { draftTokens, acceptedDraftTokens } = drafted.usage
    expect([without.usage.draftTokens, acceptedDraftTokens > 20, draftTokens > acceptedDraftTokens]).toEqual([
      undefined,
      true,
      true,
    ])
    expect(logprobsOf(drafted)).toEqual(logprobsOf(without).map((logprob) => expect.closeTo(logprob, 2)))
  })

  test("the longest drafts give each token of a forced answer the logprob that it has without them", async () => {
    cost.mockImplementation(({ length }) => (length === 0 || length === 63 ? 1 : Number.POSITIVE_INFINITY))
    const [text] = textsOf(await plain({ ...ASKED, seed: 8 }))
    const asked = { ...ASKED, logprobs: true, grammar: `root ::= "${text}"` }
    const drafted = await drafting({ ...asked, ...predicted(damaged(text)) })
    expect(drafted.usage.draftTokens).toBeGreaterThanOrEqual(63)
    const without = logprobsOf(await plain(asked))
    expect(logprobsOf(drafted)).toEqual(without.map((logprob) => expect.closeTo(logprob, 2)))
  })

  test("two streams are the same with drafts", async () => {
    const asked = { ...ASKED, seed: 5, n: 2, ignore_eos: true }
    const without = textsOf(await plain(asked))
    const drafted = await drafting({ ...asked, ...predicted(damaged(without[0])) })
    expect([textsOf(drafted), drafted.usage.acceptedDraftTokens > 20]).toEqual([without, true])
  })

  test("a stop sequence inside a draft ends the answer there, and leaves a right state for the next turn", async () => {
    const asked = { ...ASKED, seed: 7, cache_prompt: true }
    const [whole] = textsOf(await plain(asked))
    const stop = whole.slice(20, 26)
    const stopped = await drafting({ ...asked, stop, ...predicted(whole) })
    expect([textsOf(stopped)[0], stopped.usage.outputTokens]).toEqual([whole.slice(0, 20), 26])
    const next = {
      ...asked,
      messages: [...asked.messages, { role: "assistant", content: whole.slice(0, 26) }, user("More")],
      max_tokens: 20,
    }
    const answer = await drafting(next)
    expect(answer.usage.cacheReadTokens).toBe(stopped.usage.inputTokens + 25)
    expect(textsOf(answer)).toEqual(textsOf(await plain(next)))
  })
})
