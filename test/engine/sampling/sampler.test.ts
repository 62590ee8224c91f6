import fc from "fast-check"
import { describe, expect, test, vi } from "vitest"
import { Adjustments } from "../../../src/engine/sampling/adjustments.js"
import { Candidates } from "../../../src/engine/sampling/candidates.js"
import { hostLogits } from "../../../src/engine/sampling/logits.js"
import { TokenSampler } from "../../../src/engine/sampling/sampler.js"
import { FUZZ_SCALE } from "../../support/fuzz.js"
import { referenceToken } from "./reference.js"

const FREE = { banned: [] }
const END = 7
const range = (length) => Array.from({ length }, (_, at) => at)

function samplerOf(settings, size, prompt = []) {
  const adjustments = new Adjustments(settings, prompt, String)
  return new TokenSampler(settings, adjustments, new Set([END]), new Float32Array(size))
}

function grammarOf(allows) {
  return { allows: (tokens) => Uint8Array.from(tokens, allows), accept: vi.fn() }
}

/** An empty shortlist settles nothing, so the sampler has to read all of this row. */
const withoutShortlist = (row) => ({ shortlist: () => Candidates.top(new Float32Array(), 1), all: () => row })

/** As a GPU gives it, in no useful order. */
function withReversedShortlist(row) {
  const { tokens, logits } = hostLogits(row).shortlist().copy()
  return { shortlist: () => new Candidates(tokens.toReversed(), logits.toReversed()), all: vi.fn(() => row) }
}

/** The logit at each rank. */
const SHAPES = {
  peaked: (rank) => 12 - 5 * Math.log(rank + 1),
  "long-tailed": (rank) => 3 - 1.1 * Math.log(rank + 1),
  "nearly flat": (rank) => -rank / 997,
  "tied in fives": (rank) => 4 - Math.floor(rank / 5) * 0.75,
  "tied past the shortlist": (rank) => (rank < 131 ? 2 : -30),
  "mostly impossible": (rank) => (rank < 9 ? -rank / 3 : Number.NEGATIVE_INFINITY),
}

const maybe = (...values) => fc.constantFrom(undefined, undefined, ...values)
/** Most are likely enough to matter, and some lie just outside the shortlist. */
const ranks = fc.oneof(fc.nat(6), fc.nat(6), fc.nat(130))

const cases = fc.record({
  size: fc.constantFrom(41, 307, 1709),
  shape: fc.constantFrom(...Object.keys(SHAPES)),
  offset: fc.nat(2000),
  settings: fc.record({
    seed: fc.nat(),
    temperature: maybe(0, 0, 0.3, 0.8, 2.5),
    topK: maybe(1, 3, 40, 96, 200),
    topP: maybe(0, 0.317, 0.9137),
    minP: maybe(0.05, 0.5, 1),
    xtcProbability: maybe(0, 0.5, 1),
    xtcThreshold: maybe(0.0213, 0.6),
    repeatPenalty: maybe(1, 0.5, 1.3, 20),
    repeatWindow: maybe(0, -1, 1, 3),
    presencePenalty: maybe(0, -4, 1.5),
    frequencyPenalty: maybe(0, -1, 6),
  }),
  biases: fc.array(fc.tuple(ranks, fc.constantFrom(-100, -99, -2, 0.5, 30)), { maxLength: 2 }),
  prompt: fc.array(ranks, { maxLength: 80, size: "max" }),
  bans: fc.array(fc.array(ranks, { maxLength: 3 }), { minLength: 5, maxLength: 5 }),
  grammar: fc.option(
    fc.record({ from: fc.constantFrom(0, 4, 100, 1200), oneIn: fc.constantFrom(1, 2, 17) }),
    { freq: 2 },
  ),
})

test("for any row and settings, the shortlist and the whole row both give the reference's tokens", () => {
  const paths = { shortlist: 0, whole: 0 }
  const property = fc.property(cases, ({ size, shape, offset, biases, bans, grammar, ...given }) => {
    // The sizes are primes, so this scatters the ranks over all the ids.
    const tokenAt = (rank) => (rank * 29 + offset) % size
    const row = new Float32Array(size)
    for (const rank of range(size)) row[tokenAt(rank)] = SHAPES[shape](rank)
    const allowed = new Set(
      range(size)
        .filter((rank) => rank >= grammar?.from && rank % grammar.oneIn === 0)
        .map(tokenAt),
    )
    const allows = grammar ? (token) => allowed.has(token) : undefined
    const settings = {
      ...given.settings,
      logitBias: Object.fromEntries(biases.map(([rank, bias]) => [tokenAt(rank), bias])),
    }
    const prompt = given.prompt.map(tokenAt)
    const [quick, thorough] = [samplerOf(settings, size, prompt), samplerOf(settings, size, prompt)]
    const answer = []
    for (const banned of bans.map((some) => some.map(tokenAt))) {
      const constraint = { banned, grammar: allows && grammarOf(allows) }
      const expected = referenceToken(row, settings, { prompt, answer, banned, allows })
      const listed = withReversedShortlist(row)
      expect([quick.sample(listed, constraint), thorough.sample(withoutShortlist(row), constraint)]).toEqual([
        expected,
        expected,
      ])
      paths[listed.all.mock.calls.length > 0 ? "whole" : "shortlist"]++
      if (expected >= 0) answer.push(expected)
    }
  })
  fc.assert(property, { seed: 1, numRuns: 500 * FUZZ_SCALE })
  expect(Math.min(paths.shortlist, paths.whole)).toBeGreaterThan(300)
})

const TAIL = Float32Array.from(range(3000), SHAPES["long-tailed"])

test.each([{ temperature: 0 }, { topK: 64, topP: 0.95, presencePenalty: 1.5 }, { minP: 0.05 }])(
  "%o needs only the shortlist",
  (settings) => {
    const row = withReversedShortlist(TAIL)
    const sampler = samplerOf({ seed: 1, ...settings }, TAIL.length)
    for (const _ of range(20)) sampler.sample(row, FREE)
    expect(row.all).not.toHaveBeenCalled()
  },
)

test("of equally likely tokens, greedy decoding takes the lowest", () => {
  const row = Float32Array.from(range(3000), (token) => (token % 100 === 42 ? 50 : token / 1000))
  const sampler = samplerOf({ temperature: 0 }, row.length)
  expect(range(20).map(() => sampler.sample(hostLogits(row), FREE))).toEqual(Array(20).fill(42))
})

test.each([
  ["bans", {}, { banned: range(3000) }],
  ["biases", { logitBias: Object.fromEntries(range(3000).map((token) => [token, -100])) }, FREE],
  ["a grammar and a ban", {}, { banned: [2999], grammar: grammarOf((token) => token === 2999) }],
])("no token is possible if %s rule out all of them", (_, settings, constraint) => {
  for (const temperature of [0, 1])
    expect(samplerOf({ temperature, ...settings }, TAIL.length).sample(hostLogits(TAIL), constraint)).toBe(-1)
})

test.each([3, 500, 2999])("a grammar that allows only token %i gets it, whatever the truncation", (only) => {
  const grammar = grammarOf((token) => token === only)
  const sampler = samplerOf({ topK: 2, topP: 0.1, minP: 0.9 }, TAIL.length)
  expect(sampler.sample(hostLogits(TAIL), { banned: [], grammar })).toBe(only)
  expect(grammar.accept.mock.calls).toEqual([[only]])
})

test("a grammar is not given the token that ends the answer", () => {
  const grammar = grammarOf((token) => token === END)
  expect(samplerOf({}, TAIL.length).sample(hostLogits(TAIL), { banned: [], grammar })).toBe(END)
  expect(grammar.accept).not.toHaveBeenCalled()
})

describe("with a seed", () => {
  const settings = { seed: 5, topK: 40 }
  const draw = (sampler, count) => range(count).map(() => sampler.sample(hostLogits(TAIL), FREE))

  test("guesses from the model's own logits are the tokens that it then draws", () => {
    const sampler = samplerOf(settings, TAIL.length)
    draw(sampler, 3)
    expect(range(30).map((ahead) => sampler.guess(hostLogits(TAIL), ahead))).toEqual(draw(sampler, 30))
  })

  test("an answer that is taken up halfway goes on as it would have", () => {
    const [whole, resumed] = range(2).map(() => samplerOf({ ...settings, frequencyPenalty: 1 }, TAIL.length))
    for (const token of draw(whole, 10)) resumed.accept(token, FREE)
    expect(draw(resumed, 20)).toEqual(draw(whole, 20))
  })
})

describe("the draws", () => {
  const CHANCES = [0.4, 0.25, 0.2, 0.1, 0.05]
  const DRAWS = 8000
  const row = hostLogits(Float32Array.from(CHANCES, Math.log))
  const answerOf = (length, settings) => {
    const sampler = samplerOf(settings, CHANCES.length)
    return range(length).map(() => sampler.sample(row, FREE))
  }

  /** Each outcome's count must be within four standard deviations of what its weight promises. */
  function expectShares(outcomes, weights) {
    const total = weights.reduce((sum, weight) => sum + weight)
    for (const [outcome, weight] of weights.entries()) {
      const [count, chance] = [outcomes.filter((one) => one === outcome).length, weight / total]
      const deviation = Math.sqrt(outcomes.length * chance * (1 - chance))
      expect(Math.abs(count - outcomes.length * chance), `outcome ${outcome}`).toBeLessThanOrEqual(
        4 * deviation,
      )
    }
  }

  test.each([
    [{}, CHANCES],
    [{ temperature: 0.5 }, CHANCES.map((chance) => chance ** 2)],
    [{ temperature: 2, topP: 0.7 }, [0.4, 0.25, 0.2, 0, 0].map(Math.sqrt)],
    [{ temperature: 2, minP: 0.2 }, [0.4, 0.25, 0.2, 0.1, 0].map(Math.sqrt)],
    [{ logitBias: { 4: Math.log(10) } }, [0.4, 0.25, 0.2, 0.1, 0.5]],
    [
      { xtcProbability: 0.5, xtcThreshold: 0.22 },
      CHANCES.map((chance, at) => chance + (at > 0 ? chance / 0.6 : 0)),
    ],
  ])("follow the distribution with %o", (settings, weights) => {
    expectShares(answerOf(DRAWS, { seed: 1, ...settings }), weights)
  })

  const tokenAt = (seed, place) => answerOf(place + 1, { seed })[place]
  const long = answerOf(2 * DRAWS, { seed: 2 })

  test.each([
    ["neighbouring places", (at) => [long[2 * at], long[2 * at + 1]]],
    ["neighbouring seeds", (at) => [tokenAt(2 * at, 0), tokenAt(2 * at + 1, 0)]],
    [
      "one seed's second place and the next seed's first",
      (at) => [tokenAt(2 * at, 1), tokenAt(2 * at + 1, 0)],
    ],
    ["seeds that differ only past 32 bits", (at) => [tokenAt(at, 0), tokenAt(at + 2 ** 32, 0)]],
    ["a seed and its negative", (at) => [tokenAt(at + 2, 0), tokenAt(-at - 2, 0)]],
  ])("of %s are independent", (_, pairAt) => {
    const pairs = range(DRAWS).map(pairAt)
    expectShares(
      pairs.map(([first, second]) => first * CHANCES.length + second),
      CHANCES.flatMap((first) => CHANCES.map((second) => first * second)),
    )
  })
})
