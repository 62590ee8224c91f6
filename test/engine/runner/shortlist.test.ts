import { describe, expect, test, vi } from "vitest"
import { StepCosts } from "../../../src/engine/drafting/step-costs.js"
import { GpuShortlists } from "../../../src/engine/llama/shortlist.js"
import { SHORTLIST_SIZE } from "../../../src/engine/sampling/logits.js"
import { ASKED, logprobsOf, textsOf } from "../../support/answers.js"
import { ALL_KINDS } from "../../support/draft-models.js"
import { distance, loadInProcess, useExactCaches } from "../../support/in-process.js"

// The GPU's way of reading logits, run on the CPU beside the plain way.

useExactCaches()
// Short drafts are made free, so that what is drafted does not depend on this machine's timing.
vi.spyOn(StepCosts.prototype, "record").mockImplementation(() => {})
vi.spyOn(StepCosts.prototype, "estimate").mockImplementation(({ length }) =>
  length <= 3 ? 1 + length / 100 : Number.POSITIVE_INFINITY,
)
const read = vi.spyOn(GpuShortlists.prototype, "read")

const PLAN = { contextSize: 512, capacity: 1024, sequences: 4, batchSize: 128, snapshots: 3 }

/** Each is a batch's sequences, the tokens of each, and its outputs. llama.cpp reuses the graph of a repeated shape. */
const SHAPES = [
  [[0], 100, 0],
  [[0], 70, 1],
  [[0], 1, 1],
  [[0], 1, 1],
  [[2], 1, 1],
  [[3], 9, 0],
  [[0, 1], 1, 1],
  [[0, 2], 1, 1],
  [[1, 3], 4, 4],
  [[0, 3], 4, 4],
  [[0, 2, 3], 5, 2],
  [[0, 1, 2, 3], 16, 16],
  [[1, 2], 6, 0],
  [[1], 32, 32],
  [[0, 3], 32, 32],
  [[2], 1, 1],
]

const tokensAt = (id, position, length) =>
  Array.from({ length }, (_, at) => (id + 37 * (position + at)) % 256)

/** A whole row, whose shortlist must be its highest logits to the last bit. */
function contentOf(row) {
  const shortlist = row.shortlist().sorted()
  const all = row.all().slice()
  const sorted = Array.from(all, (logit, token) => ({ token, logit })).sort((a, b) => b.logit - a.logit)
  expect(shortlist).toEqual(sorted.slice(0, SHORTLIST_SIZE))
  return all
}

describe.each(Object.keys(ALL_KINDS).filter((kind) => !kind.includes("file")))("%s", async (kind) => {
  const engine = await loadInProcess(...(await ALL_KINDS[kind]()))

  /** Does the same in both ways, and expects the same rows. `work` hands each row to its second argument. */
  async function expectSameRows(work) {
    const results = []
    for (const shortlistsOnGpu of [false, true]) {
      const rows = []
      read.mockClear()
      await work(await engine.runner({}, { ...PLAN, shortlistsOnGpu }), (row) => rows.push(contentOf(row)))
      expect(read.mock.calls.length > 0).toBe(shortlistsOnGpu)
      results.push(rows)
    }
    // The draft layers group their tokens into other batches on a GPU, and so round differently.
    expect(results[1]).toHaveLength(results[0].length)
    expect(Math.max(...results[1].map((row, at) => distance(row, results[0][at])))).toBeLessThan(5e-5)
  }

  test("every shape of batch gives the same rows, also in the draft layers", () =>
    expectSameRows(async (runner, see) => {
      const lengths = runner.sequences.map(() => 0)
      for (const [step, [ids, length, outputs]] of SHAPES.entries()) {
        const batch = ids.map((sequenceId) => {
          const position = lengths[sequenceId]
          lengths[sequenceId] += length
          return { sequenceId, position, tokens: tokensAt(sequenceId, position, length), outputs }
        })
        const rows = await runner.decode(batch)
        expect(rows.map((ofEntry) => ofEntry.length)).toEqual(ids.map(() => outputs))
        for (const row of rows.flat()) see(row)
        const requests = ids.map((sequenceId) => ({
          sequenceId,
          nextToken: 7,
          guess: (row) => see(row) % 256,
        }))
        if (outputs > 0) await runner.draftLayers?.draft(requests, 1 + (step % 3))
      }
    }))

  if (kind === "llama")
    test("so does a batch after the KV cache was shifted", () =>
      expectSameRows(async (runner, see) => {
        async function step(position, length) {
          const tokens = tokensAt(0, position, length)
          see((await runner.decode([{ sequenceId: 0, position, tokens, outputs: 1 }]))[0][0])
        }
        await step(0, 60)
        await step(60, 1)
        // The shift is a graph of its own, between two batches of one shape.
        runner.sequences[0].remove(10, 20)
        runner.sequences[0].shift(20, 61, -10)
        await step(51, 1)
        await step(52, 1)
      }))

  test("the answers are the same, whether or not the shortlist settles their tokens", async () => {
    const [plain, shortlisted] = [
      await engine.generator({}, PLAN),
      await engine.generator({}, { ...PLAN, shortlistsOnGpu: true }),
    ]
    for (const settings of [
      { temperature: 0, logit_bias: undefined, ignore_eos: true },
      { seed: 1, top_k: 20, logit_bias: undefined, ignore_eos: true },
      { seed: 2, n: 2, top_k: 0 },
      { seed: 3, logit_bias: undefined, grammar: "root ::= [x-z]{30}" },
    ]) {
      const asked = { ...ASKED, max_tokens: 24, logprobs: true, ...settings }
      const [expected, answer] = [await plain(asked), await shortlisted(asked)]
      expect(textsOf(answer)).toEqual(textsOf(expected))
      expect(logprobsOf(answer)).toEqual(logprobsOf(expected).map((logprob) => expect.closeTo(logprob, 2)))
    }
  })
})
