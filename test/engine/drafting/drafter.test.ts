import { expect, test, vi } from "vitest"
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

/** A model without draft layers, that can take back a draft of any length. */
const copyingCosts = (passes) => ({
  passes,
  layers: new StepCosts(),
  maxDraft: MAX_DRAFT,
  maxRows: 512,
  maxRollback: MAX_DRAFT,
})
const offerOf = (copy) => ({ copy, layers: [], room: MAX_DRAFT })

function replay(answer, sources, machine, underGrammar = false) {
  const tokens = split(answer)
  const drafter = new Drafter({ prompt: "", outline: () => "", ...sources }, split, tokens.length)
  const costs = new StepCosts()
  let [spent, steps] = [0, 0]
  for (let at = 0; at < tokens.length; steps++) {
    const { length } = chooseDrafts([offerOf(drafter.chances(MAX_DRAFT))], copyingCosts(costs))
    const draft = length ? drafter.draft(length) : []
    const cost = MACHINES[machine](1 + length)
    costs.record({ jobs: 1, length }, cost)
    spent += cost
    do drafter.observe(tokens[at], tokens[at], underGrammar)
    while (tokens[at++] === draft.shift() && at < tokens.length)
  }
  return { speedUp: (tokens.length * MACHINES[machine](1)) / spent, accepted: tokens.length - steps }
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

test("an answer that repeats itself is drafted from itself", () => {
  const { speedUp, accepted } = replay(FILE + FILE, {}, "gpu")
  expect(speedUp).toBeGreaterThan(1.7)
  expect(accepted).toBeGreaterThan(split(FILE).length * 0.9)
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
  const { accepted } = replay(answer, { outline: () => outlineOf(calls) }, "gpu", true)
  expect(accepted).toBeGreaterThan(split(answer).length / 2)
})

test("one job's draft does not slow the others down by more than it gains", () => {
  const sure = Array(MAX_DRAFT).fill(1)
  const choose = (machine, chances) => {
    const costs = new StepCosts()
    for (let length = 0; length <= MAX_DRAFT; length++)
      for (const jobs of [1, 1, 1, 2, 2, 2])
        costs.record({ jobs, length }, MACHINES[machine](jobs * (1 + length)))
    return chooseDrafts(chances.map(offerOf), copyingCosts(costs))
  }
  expect(choose("gpu", [sure, []]).length).toBe(MAX_DRAFT)
  expect(choose("cpu", [sure, sure])).toMatchObject({ length: MAX_DRAFT, sources: { size: 2 } })
  expect(choose("cpu", [sure, []]).length).toBeLessThan(8)
})

// The tests below have no costs: each step drafts all that it can, up to a cap.

const words = (text) => text.match(/ ?\w+|\s+|./gs) ?? []
const drafterOf = (prompt, maxTokens = 1e6, encode = words) =>
  new Drafter({ prompt, outline: () => "" }, encode, maxTokens)

function write(drafter, text, underGrammar = false) {
  for (const token of words(text)) drafter.observe(token, token, underGrammar)
  return drafter
}

function stepsOf(prompt, answer, cap) {
  const drafter = drafterOf(prompt)
  const tokens = words(answer)
  const steps = []
  for (let at = 0; at < tokens.length; ) {
    const chances = drafter.chances(cap)
    const draft = drafter.draft(chances.length)
    const start = at
    do drafter.observe(tokens[at], tokens[at], false)
    while (tokens[at++] === draft.shift() && at < tokens.length)
    steps.push({ chances, written: at - start })
  }
  return steps
}

const LIST = listOf(500, (at) => ` ${wordNumber(at + 1)}`)
const changedEvery = (period) => LIST.map((word, at) => ((at + 1) % period ? word : " changed")).join("")
const sum = (values) => values.reduce((total, value) => total + value, 0)

test.each([
  [12, 15, 11.5],
  [60, 31, 27],
])("a list with one word in %i changed takes no step to find its place again", (period, cap, least) => {
  const steps = stepsOf(changedEvery(period), LIST.join(""), cap)
  expect(LIST.length / steps.length).toBeGreaterThan(least)
})

test("the chances learn where runs end", () => {
  const { chances } = stepsOf(changedEvery(12), LIST.join(""), 15).at(-3)
  expect(chances[6]).toBeGreaterThan(0.75)
  expect(chances[14]).toBeLessThan(0.35)
})

test("the chances are learnt from tokens that it did not draft", () => {
  const drafter = write(drafterOf(changedEvery(12)), LIST.slice(0, 4).join(""))
  drafter.chances(1)
  write(drafter, LIST.slice(4, 240).join(""))
  expect(drafter.chances(1)[0]).toBeGreaterThan(0.8)
})

test("a copy goes on at once after a new name of several tokens", () => {
  const drafter = write(drafterOf("for (const item of list) count += weigh(item)"), "for (const item")
  drafter.chances(1)
  write(write(drafter, " of list) total"), "Weight")
  expect(drafter.draft(4).join("")).toBe(" += weigh")
})

test("the chances of random words are low, and add up to about what is accepted", () => {
  const steps = stepsOf(WORDS.join(" "), PROSE, 15)
  const promised = sum(steps.flatMap(({ chances }) => chances)) / steps.length
  const accepted = sum(steps.map(({ written }) => written - 1)) / steps.length
  expect(promised).toBeLessThan(accepted + 0.1)
  expect(steps.filter(({ chances }) => chances[0] > 0.7).length).toBeLessThan(steps.length / 50)
})

test("where places disagree, it drafts what most of them have, with a lower chance", () => {
  const promptOf = (names) => names.map((name) => `please run the tool ${name} now\n`).join("")
  const [agreed, contested] = [
    ["read", "read", "read"],
    ["read", "read", "edit"],
  ].map((names) => write(drafterOf(`${promptOf(names)}So:`), " run the tool"))
  expect(contested.draft(1)).toEqual([" read"])
  expect(contested.chances(1)[0]).toBeLessThan(0.8 * agreed.chances(1)[0])
})

test.each(["\t", "→", ": ", "| "])("a file is copied without line numbers that end in %j", (mark) => {
  const numbered = FILE.split("\n").map((line, at) => `\n${String(at + 1).padStart(4)}${mark}${line}`)
  expect(stepsOf(numbered.join(""), FILE, 63).length).toBeLessThan(12)
})

test("a file is drafted with escapes in a JSON string, and without them between tags", () => {
  const draftAfter = (opening) =>
    write(drafterOf('say(greeting)\n"done"'), `${opening}say(greeting`, true).draft(9).join("")
  expect(draftAfter('{"text": "')).toBe(')\\n\\"done\\"')
  expect(draftAfter("<parameter=text>\n")).toMatch(/^\)\n"done"/)
})

test("a place at the start of a very long prompt is found, whatever its offset", () => {
  const filler = listOf(60_000, (at) => wordNumber(at + 1000)).join(" ")
  for (const padding of ["", " ", "  ", "   "]) {
    const drafter = write(drafterOf(`${padding}Here, the needle is sharp. ${filler}`), "the needle is")
    expect(drafter.draft(2)).toEqual([" sharp", "."])
  }
})

test("the chances leave room for the step's own token, and do not tokenize", () => {
  const encode = vi.fn(words)
  const drafter = write(drafterOf(LIST.join(""), 10, encode), LIST.slice(0, 4).join(""))
  expect(drafter.chances(63)).toHaveLength(5)
  expect(write(drafter, LIST.slice(4, 10).join("")).chances(63)).toEqual([])
  expect(encode).not.toHaveBeenCalled()
})
