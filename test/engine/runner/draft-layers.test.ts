import { join } from "node:path"
import { beforeEach, describe, expect, test, vi } from "vitest"
import { PrefixCache } from "../../../src/engine/cache/prefix-cache.js"
import { Drafter } from "../../../src/engine/drafting/drafter.js"
import { LayerAcceptance } from "../../../src/engine/drafting/layer-acceptance.js"
import { StepCosts } from "../../../src/engine/drafting/step-costs.js"
import { EmbeddedRunner } from "../../../src/engine/runner/runner.js"
import { ASKED as LONG, logprobsOf, textsOf } from "../../support/answers.js"
import { WITH_DRAFT_LAYERS } from "../../support/draft-models.js"
import { filler, modelsToml, random, user } from "../../support/engine.js"
import { loadInProcess, useExactCaches } from "../../support/in-process.js"
import { bigramModel } from "../../support/models.js"
import { scratchFolder } from "../../support/processes.js"
import { serve } from "../../support/server.js"

useExactCaches()
// Passes cost the same whatever this machine's timing, nothing is copied, and the draft layers are always trusted.
// So every step drafts `depth` tokens with them.
let depth
vi.spyOn(StepCosts.prototype, "record").mockImplementation(() => {})
vi.spyOn(StepCosts.prototype, "estimate").mockImplementation(({ length }) =>
  length <= depth ? 1 + 1e-3 * length : Number.POSITIVE_INFINITY,
)
vi.spyOn(Drafter.prototype, "chances").mockReturnValue([])
vi.spyOn(LayerAcceptance.prototype, "chances").mockImplementation((most) => Array(Math.max(0, most)).fill(9))
beforeEach(() => {
  depth = 3
})

const PLAN = { contextSize: 512, capacity: 1024, sequences: 2, batchSize: 128, snapshots: 3 }
const ASKED = { ...LONG, max_tokens: 50 }
const FEW_LETTERS = { 97: 30, 98: 30, 99: 30 }

/** Random draft layers are right now and then, since they share the model's bias, penalties and noise. */
function expectDrafts({ usage: { draftTokens, acceptedDraftTokens } }) {
  expect(acceptedDraftTokens).toBeGreaterThan(0)
  expect(draftTokens).toBeGreaterThan(acceptedDraftTokens)
}

describe.each(Object.keys(WITH_DRAFT_LAYERS))("%s", async (kind) => {
  const { generator } = await loadInProcess(...(await WITH_DRAFT_LAYERS[kind]()))
  const [plain, drafting] = [await generator({ draft: false }, PLAN), await generator({}, PLAN)]

  test.each([
    ["greedy", 3, { temperature: 0, frequency_penalty: 1, logit_bias: FEW_LETTERS }],
    ["sampled", 1, { seed: 4 }],
    ["sampled with drafts beyond a hybrid's snapshots", 5, { seed: 5 }],
    ["sampled under a grammar", 3, { seed: 6, top_k: 20, grammar: 'root ::= ([a-m] [a-z] "-"?)+' }],
    ["in two streams", 3, { seed: 7, n: 2 }],
  ])("an answer that is %s is the same as without drafts", async (_, wanted, settings) => {
    depth = wanted
    const asked = { ...ASKED, ...settings, logprobs: true }
    const [without, drafted] = [await plain(asked), await drafting(asked)]
    expect(textsOf(drafted)).toEqual(textsOf(without))
    expect(logprobsOf(drafted)).toEqual(logprobsOf(without).map((logprob) => expect.closeTo(logprob, 2)))
    expect(without.usage.draftTokens).toBeUndefined()
    expectDrafts(drafted)
  })

  test("a stop sequence ends the answer, and the next turn goes on from its state", async () => {
    const asked = { ...ASKED, seed: 20, cache_prompt: true }
    const [whole] = textsOf(await plain(asked))
    const stopped = await drafting({ ...asked, stop: whole.slice(20, 26) })
    expect([textsOf(stopped)[0], stopped.usage.outputTokens]).toEqual([whole.slice(0, 20), 26])
    const messages = [...asked.messages, { role: "assistant", content: whole.slice(0, 26) }, user("More")]
    const next = await drafting({ ...asked, messages })
    expect(next.usage.cacheReadTokens).toBe(stopped.usage.inputTokens + 25)
    expect(textsOf(next)).toEqual(textsOf(await plain({ ...asked, messages })))
    expectDrafts(next)
  })

  test("an answer runs to the very end of a window that fills the KV cache", async () => {
    const full = { ...PLAN, contextSize: 256, capacity: 256, sequences: 1 }
    const asked = { ...ASKED, messages: [user(filler(200))], seed: 9, max_tokens: undefined }
    const drafted = await (await generator({}, full))(asked)
    expect(drafted.usage.inputTokens + drafted.usage.outputTokens).toBe(256)
    expect(textsOf(drafted)).toEqual(
      textsOf(await plain({ ...asked, max_tokens: drafted.usage.outputTokens })),
    )
    expectDrafts(drafted)
  })

  test("answers are the same when one request drafts while another prefills", async () => {
    const requests = [10, 400].map((length) => ({ ...ASKED, messages: [user(filler(length))], seed: 10 }))
    const decode = vi.spyOn(EmbeddedRunner.prototype, "decode")
    const answers = await Promise.all(requests.map(drafting))
    const kinds = decode.mock.calls.map(([[{ tokens, outputs }]]) => (outputs === tokens.length ? "D" : "P"))
    decode.mockRestore()
    expect(kinds.join("")).toMatch(/DP+D/)
    for (const [at, answer] of answers.entries()) {
      expect(textsOf(answer)).toEqual(textsOf(await plain(requests[at])))
      expectDrafts(answer)
    }
  })

  test("a request that loses its slot to a full KV cache still gives its answer", async () => {
    const tight = await generator({}, { ...PLAN, capacity: 768 })
    const requests = [0, 1].map((at) => ({
      ...ASKED,
      messages: [user(filler(90, `p${at}`))],
      max_tokens: 290,
      seed: 11,
      frequency_penalty: 0.1,
      // With the cache it takes up its old state, and without it reads its answer so far again.
      cache_prompt: kind.includes("own"),
    }))
    const assign = vi.spyOn(PrefixCache.prototype, "assign")
    const answers = await Promise.all(requests.map(tight))
    expect(assign.mock.calls.length).toBeGreaterThan(requests.length)
    assign.mockRestore()
    expect(answers.map(textsOf)).toEqual((await Promise.all(requests.map(plain))).map(textsOf))
    expect(answers.map(({ usage }) => usage.outputTokens)).toEqual([290, 290])
  })
})

test("draft layers with the model's own distribution draft what it samples at temperature 1", async () => {
  const { generator } = await loadInProcess(await bigramModel(join(scratchFolder(), "bigram.gguf")))
  const ask = await generator({}, PLAN)
  const sampled = { temperature: 1, top_k: 40, seed: 12, logit_bias: undefined, ignore_eos: true }
  const answer = await ask({ ...LONG, ...sampled, logprobs: true })
  // No token is likely, so drafts with noise of their own would seldom be right.
  expect(Math.exp(Math.max(...logprobsOf(answer)))).toBeLessThan(0.25)
  const { draftTokens, acceptedDraftTokens } = answer.usage
  expect(draftTokens).toBeGreaterThan(100)
  expect(acceptedDraftTokens / draftTokens).toBeGreaterThan(0.97)
})

describe("a draft file that does not fit", async () => {
  const [qwen, gemma] = [await random({ architecture: "qwen35" }), await random({ architecture: "gemma4" })]
  const ofQwen = { architecture: "qwen35", draftLayer: "only" }
  const assistant = { architecture: "gemma4-assistant" }

  test.each([
    ["has no draft layers", qwen, { architecture: "qwen35" }, /no multi-token prediction/],
    [
      "is of another architecture",
      qwen,
      { architecture: "glm4moe", draftLayer: true },
      /another architecture, glm4moe/,
    ],
    ["is Gemma's, for another model", qwen, assistant, /another architecture, gemma4-assistant/],
    ["has another width", qwen, { ...ofQwen, width: 96 }, /another size/],
    ["has another vocabulary", qwen, { ...ofQwen, control: ["<|more|>"] }, /another vocabulary/],
    ["is Gemma's, for another width", gemma, { ...assistant, width: 128 }, /another size/],
  ])("is refused if it %s", async (_, model, options, reason) => {
    const error = await loadInProcess(model, await random(options)).catch((error) => error)
    expect(error.message).toMatch(/^Its draft, random-\d+\.gguf, cannot be used: /)
    expect(error.message).toMatch(reason)
  })

  test.each([ofQwen, assistant])("is refused as the model itself: %o", async (options) => {
    await expect(loadInProcess(await random(options))).rejects.toThrow(/holds only draft layers/)
  })
})

describe("through a server", async () => {
  const [own, separate, gemma] = await Promise.all(
    ["qwen35 with its own draft layer", "qwen35 with a draft file", "gemma4 with an assistant"].map((kind) =>
      WITH_DRAFT_LAYERS[kind](),
    ),
  )
  const files = { own, separate, gemma, unfit: [separate[0], gemma[1]], off: [own[0], false] }
  const tables = Object.entries(files).map(([name, [path, draft = true]]) =>
    modelsToml({ [name]: path }, `context = 512\ndraft = ${JSON.stringify(draft)}`),
  )
  const server = await serve(tables.join(""))
  // Every token of these answers wins by far more than the rounding of the server's 16-bit cache.
  const asked = { ...ASKED, max_tokens: 24, seed: 1 }
  const ask = (model) => server.json("/v1/chat/completions", { model, ...asked })

  test("a model with an unfit draft file fails with the reason", async () => {
    const { status, body } = await ask("unfit")
    expect([status, body.error.message]).toEqual([
      500,
      expect.stringMatching(/cannot be used: it is for another architecture/),
    ])
  })

  test.each([
    ["own", true],
    ["separate", true],
    ["gemma", true],
    ["off", false],
  ])("the model %s gives the answer that it has without drafts, and counts any", async (model, drafts) => {
    const { choices, usage } = (await ask(model)).body
    const { generator } = await loadInProcess(files[model][0])
    const plain = await generator({ draft: false }, PLAN)
    expect([choices[0].message.content]).toEqual(textsOf(await plain(asked)))
    const { accepted_prediction_tokens = 0, rejected_prediction_tokens = 0 } =
      usage.completion_tokens_details ?? {}
    expect(accepted_prediction_tokens + rejected_prediction_tokens > 0).toBe(drafts)
  })
})
