import { join } from "node:path"
import { expect, test } from "vitest"
import { createSampling } from "../../../src/engine/sampling/create-sampling.js"
import { loadInProcess } from "../../support/in-process.js"
import { zipfModel, zipfWord } from "../../support/models.js"
import { scratchFolder } from "../../support/processes.js"

// The sampler takes short cuts through the likeliest tokens. These compare it with the model's known distribution.

const [WORDS, EXPONENT, DRAWS] = [3000, 1.2, 600]
const { model, runner } = await loadInProcess(
  await zipfModel(join(scratchFolder(), "zipf.gguf"), WORDS, EXPONENT),
)
const { vocabulary } = model
const [[row]] = await (await runner({ context: 256, parallel: 1 })).decode([
  { sequenceId: 0, position: 0, tokens: [0], outputs: 1 },
])
const sampling = createSampling(model.native.tokenizer, vocabulary)
const ranks = Array.from({ length: WORDS }, (_, rank) => rank)
const rankOf = new Map(ranks.map((rank) => [zipfWord(rank), rank]))
const ids = new Map(Array.from({ length: vocabulary.size }, (_, id) => [vocabulary.decode([id]), id]))
const idOf = (rank) => ids.get(zipfWord(rank))
const sum = (list) => list.reduce((a, b) => a + b, 0)
const weightOf = (some, temperature = 1) => sum(some.map((rank) => (rank + 1) ** (-EXPONENT / temperature)))

function draw(count, settings, gbnf) {
  const sampler = sampling.createSampler({ seed: 1, ...settings }, [])
  return Array.from({ length: count }, () => {
    const grammar = gbnf && sampling.startGrammar(gbnf)
    const token = sampler.sample(row, { grammar, banned: [] })
    grammar?.dispose()
    return rankOf.get(vocabulary.decode([token]))
  })
}

const nucleus = ranks.slice(
  0,
  ranks.findIndex((rank) => weightOf(ranks.slice(0, rank)) >= 0.6 * weightOf(ranks)),
)
const withoutDigit = ranks.filter((rank) => rank % 5 !== 3)

test.each([
  ["a temperature", { temperature: 0.8 }, undefined, ranks],
  ["top_p", { topP: 0.6 }, undefined, nucleus],
  ["a grammar that refuses one word in five", {}, "root ::= [a-z]+", withoutDigit],
  [
    "a grammar that refuses the 26 likeliest",
    {},
    "root ::= [c-z] [a-z0]*",
    ranks.filter((rank) => zipfWord(rank)[0] !== "b"),
  ],
])("with %s, words are drawn as often as they should be", (_, settings, gbnf, allowed) => {
  const drawn = draw(DRAWS, settings, gbnf)
  expect(drawn.filter((rank) => !allowed.includes(rank))).toEqual([])
  for (const from of [1, 4, 10, 96, 200, 1024]) {
    const expected =
      weightOf(
        allowed.filter((rank) => rank >= from),
        settings.temperature,
      ) / weightOf(allowed, settings.temperature)
    const share = drawn.filter((rank) => rank >= from).length / DRAWS
    expect(Math.abs(share - expected)).toBeLessThanOrEqual(
      4 * Math.sqrt((expected * (1 - expected)) / DRAWS) + 1e-9,
    )
  }
})

// The first is in the shorter shortlist, the second in the longer, and the third in neither.
test.each([
  ["c", 26],
  ["m", 286],
  ["[d-z] [a-z] [a-z]", 2002],
])("greedy decoding finds the likeliest word that fits %s", (start, rank) => {
  const banned = ranks.filter((other) => other < 650 && rank > 650).map(idOf)
  const logitBias = Object.fromEntries(banned.map((token) => [token, -100]))
  const gbnf = `root ::= ${start.length === 1 ? `"${start}"` : start} [a-z0]*`
  expect(draw(1, { temperature: 0, logitBias }, gbnf)).toEqual([rank])
})

test("a penalty counts the words that were written, and not those that the grammar refused", () => {
  const drawn = draw(6, { temperature: 0, presencePenalty: 50 }, "root ::= [a-z]+")
  expect(drawn).toEqual(withoutDigit.slice(0, 6))
})

test.each([0, 2500])("the log probability of the word at rank %i is the model's", (rank) => {
  const token = idOf(rank)
  const { logprob, top } = sampling.logprobs(row, token, 3)
  expect(logprob).toBeCloseTo(Math.log(weightOf([rank]) / weightOf(ranks)), 2)
  expect(top.map((one) => one.token)).toEqual([0, 1, 2].map(zipfWord))
})
