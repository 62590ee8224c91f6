import { expect, test } from "vitest"
import { chooseDrafts, MAX_DRAFT } from "../../../src/engine/drafting/choose-drafts.js"
import { Drafter } from "../../../src/engine/drafting/drafter.js"
import { outlineOf } from "../../../src/engine/drafting/outline.js"
import { StepCosts } from "../../../src/engine/drafting/step-costs.js"
import { CALL_FORMATS } from "../../../src/output/formats.js"
import { listOf, object, wordNumber } from "../../support/schemas.js"

// These tests replay a given answer on a made-up machine, and add up what its steps cost.

/** What a step of this many tokens costs. The CPU's figures are those of a 1.7B model on two cores. */
const MACHINES = { cpu: (size) => (size === 1 ? 1 : 2.2 + 0.365 * size), gpu: (size) => 1 + size / 100 }

const split = (text) => text.match(/ ?\w{1,4}|\s+|./gs) ?? []
const FILE = listOf(40, (at) => `  const ${wordNumber(at + 1)} = read("${wordNumber(at + 99)}")\n`).join("")
const WORDS = listOf(60, (at) => wordNumber(at + 500))
/** Words in an order that does not repeat, so that a search often finds a word and seldom the next one. */
const PROSE = listOf(500, (at) => WORDS[Number.parseInt(wordNumber(at * at + 7).slice(0, 4), 36) % 60]).join(
  " ",
)

function replay(answer, sources, machine, underGrammar = false) {
  const tokens = split(answer)
  const drafter = new Drafter({ prompt: "", outline: () => "", ...sources }, split, tokens.length)
  const costs = new StepCosts()
  let spent = 0
  for (let at = 0; at < tokens.length; ) {
    const [length] = chooseDrafts([drafter.chances(MAX_DRAFT)], costs, { batchSize: 512, replays: false })
    const draft = length ? drafter.draft(length) : []
    const cost = MACHINES[machine](1 + draft.length)
    costs.record({ jobs: 1, drafting: Math.sign(draft.length), length: draft.length }, cost)
    spent += cost
    do drafter.observe(tokens[at], tokens[at], underGrammar)
    while (tokens[at++] === draft.shift() && at < tokens.length)
  }
  return { speedUp: (tokens.length * MACHINES[machine](1)) / spent, drafter }
}

const EDITED = FILE.replace(wordNumber(20), "renamed")

test.each([
  ["the prompt", EDITED, { prompt: `Change this:\n${FILE}` }],
  ["a prediction", EDITED, { prediction: FILE }],
  ["the prompt, into a JSON string", JSON.stringify({ content: EDITED }), { prompt: FILE }, true],
])("a copy from %s is quicker on a CPU, and far quicker on a GPU", (_, answer, sources, underGrammar) => {
  expect(replay(answer, sources, "cpu", underGrammar).speedUp).toBeGreaterThan(1.6)
  expect(replay(answer, sources, "gpu", underGrammar).speedUp).toBeGreaterThan(10)
})

test("an answer that repeats itself is drafted from itself, and the counts add up", () => {
  const { speedUp, drafter } = replay(FILE + FILE, {}, "gpu")
  expect(speedUp).toBeGreaterThan(1.7)
  expect(drafter.accepted).toBeGreaterThan(split(FILE).length * 0.9)
  expect(drafter.drafted).toBeGreaterThan(drafter.accepted)
})

test("text that cannot be guessed loses next to nothing, even with a wrong prediction", () => {
  for (const machine of ["cpu", "gpu"])
    expect(replay(PROSE, { prompt: WORDS.join(" "), prediction: FILE }, machine).speedUp).toBeGreaterThan(
      0.98,
    )
})

test("the markup and the keys of a call are drafted from its schema", () => {
  const schema = object({ departure_airport: { type: "string" }, number_of_passengers: { type: "integer" } })
  const calls = { formats: [CALL_FORMATS.hermes], tools: new Map([["book_a_flight", schema]]) }
  const answer =
    '<tool_call>\n{"name": "book_a_flight", "arguments": {"departure_airport": "Oslo", "number_of_passengers": 2}}\n</tool_call>'
  const { drafter } = replay(answer, { outline: () => outlineOf(calls) }, "gpu", true)
  expect(drafter.accepted).toBeGreaterThan(split(answer).length / 2)
})

test("one job's draft does not slow the others down by more than it gains", () => {
  const sure = Array(MAX_DRAFT).fill(1)
  const choose = (machine, chances) => {
    const costs = new StepCosts()
    for (const length of [0, 0, 0, ...listOf(MAX_DRAFT, (at) => at + 1)])
      for (const drafting of length ? [1, 2] : [0])
        costs.record({ jobs: 2, drafting, length }, MACHINES[machine](2 + drafting * length))
    return chooseDrafts(chances, costs, { batchSize: 512, replays: false })
  }
  expect(choose("gpu", [sure, []])).toEqual([MAX_DRAFT, 0])
  expect(choose("cpu", [sure, sure])).toEqual([MAX_DRAFT, MAX_DRAFT])
  expect(choose("cpu", [sure, []])[0]).toBeLessThan(8)
})
