import { afterAll, describe, expect, test, vi } from "vitest"
import { DiskCache } from "../../../src/engine/cache/disk.js"
import { MIN_SAVED_TOKENS, PrefixCache } from "../../../src/engine/cache/prefix-cache.js"
import { Slot } from "../../../src/engine/cache/slot.js"
import { runDecodePass, sampleRows } from "../../../src/engine/scheduler/decode-pass.js"
import { Rollback } from "../../../src/engine/scheduler/rollback.js"
import { coldRunner } from "../../support/cold-run.js"
import { ALL_KINDS, WITH_DRAFT_LAYERS } from "../../support/draft-models.js"
import { distance, loadInProcess, useExactCaches } from "../../support/in-process.js"
import { scratchFolder } from "../../support/processes.js"

// Whatever a sequence has been through, its logits must be those of a cold run over its tokens.
// `SEEDS=50 npx vitest run rewinding` tries more histories.

const SEEDS = Array.from({ length: Number(process.env.SEEDS ?? 1) }, (_, at) => at + 1)
/** A history goes on past the least until it has had every event that its test wants. */
const STEPS = { least: 300, most: 2000, betweenRestarts: 100 }
/** Rounding moves a logit by 3e-6. In Gemma it is 1e-3, since llama.cpp looks GELU up in a table of 16-bit floats. */
const TOLERANCES = { usual: 5e-5, gemma: 5e-3 }
/** Small enough that the KV cache fills up, sliding windows move on, and drafts outrun the snapshots. */
const PLAN = { contextSize: 448, capacity: 768, batchSize: 128, snapshots: 3 }
const LONGEST_PROMPT = 320
const DRAFT_LENGTHS = [0, 1, 2, 3, 3, 5, 11, 40]
const NO_PLANNER = { recordPass() {}, recordDraft() {} }

useExactCaches()
// The prefix cache weighs its slots by their age.
vi.useFakeTimers({ toFake: ["performance"] })
afterAll(() => vi.useRealTimers())

/** Returns a function that gives a whole number below its argument. */
function seededDice(seed) {
  let state = seed
  return (sides) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0
    return Math.floor((state / 2 ** 32) * sides)
  }
}

const tokensFrom = (roll, length) => Array.from({ length }, () => roll(256))

/** Does to a runner what a scheduler might, in a random order, and holds every row of logits against a cold run. */
class History {
  /** What has happened, so that a test can tell that it tried what it was meant to. */
  events = new Set()
  /** The largest distance from a cold run. */
  worst = { model: 0, layers: 0 }
  warnings = []
  #folder = scratchFolder()
  #texts = [[]]
  #running = []
  #restarts = 0
  #runner
  #cache

  constructor(
    private readonly engine,
    private readonly cold,
    private readonly roll,
    private readonly switchesLayers,
  ) {}

  async play(wanted) {
    const actions = [
      ...Array(3).fill(this.#start),
      ...Array(8).fill(this.#prefill),
      ...Array(12).fill(this.#decode),
      this.#finishOne,
      this.#save,
      ...(this.switchesLayers ? [this.#switchLayers] : []),
    ]
    const missing = () => wanted.filter((event) => !this.events.has(event))
    for (let step = 0; step < (missing().length > 0 ? STEPS.most : STEPS.least); step++) {
      if (step % STEPS.betweenRestarts === 0) await this.#restart()
      vi.advanceTimersByTime(1000)
      await this.#pick(actions).call(this)
    }
    while (this.#running.length > 0) await this.#finishOne()
    await this.#cache.finishWrites()
    expect(missing()).toEqual([])
  }

  #pick(list) {
    return list[this.roll(list.length)]
  }

  async #restart() {
    while (this.#running.length > 0) await this.#finishOne()
    while (await this.#cache?.saveOne());
    await this.#cache?.finishWrites()
    this.#runner = await this.engine.runner({}, { ...PLAN, sequences: [4, 3, 5][this.#restarts++ % 3] })
    const settings = { folder: this.#folder, maxBytes: 2 ** 30, maxAgeMs: 3_600_000 }
    const disk = await DiskCache.open(settings, this.#folder, "engine")
    this.#cache = new PrefixCache(this.#runner, disk, (warning) => this.warnings.push(warning))
    const saved = this.#pick(disk.tokensOf(""))
    if (saved) await this.#startFrom(saved)
  }

  /** A prompt goes on from a running job, from an earlier text or a part of one, or from nothing. */
  async #start() {
    const live = this.#pick(this.#running)?.slot.tokens ?? []
    const earlier = this.#pick(this.#texts.slice(-12))
    await this.#startFrom(
      this.#pick([live, earlier, earlier, earlier.slice(0, this.roll(earlier.length)), []]),
    )
  }

  /** Returns the new job's slot, if one was free. Every prompt is long enough to be saved. */
  async #startFrom(start) {
    const { roll } = this
    const kept = start.slice(0, LONGEST_PROMPT - 20)
    const prompt = [...kept, ...tokensFrom(roll, Math.max(1, MIN_SAVED_TOKENS + 5 - kept.length) + roll(20))]
    const request = { prompt, owner: "", reuse: true }
    if (!this.#cache.hasSlotFor(request)) return undefined
    await this.#cache.finishWrites()
    const { slot, source } = await this.#cache.assign(request)
    if (source === "disk" && this.#restarts > 1) this.events.add("a file after a restart")
    const text = [...prompt, ...tokensFrom(roll, 2 + roll(60))]
    const seen = { rows: [], drafts: [] }
    const job = { sample: (row) => text[prompt.length + seen.rows.push(row.all().slice()) - 1] }
    this.#running.push({ job, request, slot, text, seen })
    return slot
  }

  async #prefill() {
    const running = this.#pick(this.#running.filter(({ nextToken }) => nextToken === undefined))
    if (!running) return
    const { slot, request } = running
    const position = slot.tokens.length
    const left = request.prompt.length - position
    // A prompt often pauses just before its end, as it does where the answer's turn begins.
    const most = this.#pick([PLAN.batchSize, PLAN.batchSize, 1 + this.roll(PLAN.batchSize)])
    const length = Math.min(most, left > 4 ? left - this.roll(4) : left)
    if (!(await this.#makeRoom(length))) return
    const tokens = request.prompt.slice(position, position + length)
    const outputs = length === left ? 1 : 0
    const [rows] = await this.#runner.decode([{ sequenceId: slot.id, position, tokens, outputs }])
    slot.tokens.push(...tokens)
    if (outputs > 0) return void sampleRows(running, rows, [])
    if (this.roll(4) > 0) await slot.checkpoint({ important: this.roll(2) === 0 })
    if (this.roll(4) === 0) await this.#cache.saveSystemPrompt(slot, request)
  }

  /** Some of the decoding jobs verify a draft, which is right for a random part of its length. */
  async #decode() {
    const decoding = this.#running.filter(({ nextToken }) => nextToken !== undefined)
    const length = this.#pick(DRAFT_LENGTHS)
    const jobs = decoding
      .filter(() => this.roll(3) > 0)
      .slice(0, this.#runner.maxRows.batch / (1 + length))
      .sort((a, b) => a.slot.id - b.slot.id)
    const depth = 1 + this.roll(Math.min(3, length + 1))
    if (jobs.length === 0 || !(await this.#makeRoom(jobs.length * (1 + length)))) return
    if (this.roll(3) > 0) await this.#runLayers(jobs, depth)
    const parts = jobs.map((running) => {
      const from = running.slot.tokens.length + 1
      const right = running.text.slice(from, from + this.roll(Math.min(length, 7) + 1))
      return { running, draft: { source: "copy", tokens: [...right, 256].slice(0, length) } }
    })
    if (jobs.length > 1 && length > 0) this.events.add("drafts in one pass")
    if (decoding.some((other) => other.rolledBack && !jobs.includes(other)))
      this.events.add("a pass beside a rollback")
    for (const outcome of await runDecodePass(this.#runner, NO_PLANNER, { length, parts })) {
      if (outcome.error) throw outcome.error
      outcome.running.rolledBack = outcome.accepted < length && length <= PLAN.snapshots
      if (outcome.ended) await this.#finish(outcome.running)
    }
    const source = jobs.find((running) => running.rolledBack && this.#running.includes(running))?.slot
    if (source && this.roll(3) === 0) await this.#forkFrom(source)
  }

  /** Starts a job from all of a busy slot. Another job ends for it, if no slot is free. */
  async #forkFrom(source) {
    if (!this.#cache.hasSlotFor({})) await this.#finish(this.#running.find(({ slot }) => slot !== source))
    const fork = await this.#startFrom(source.tokens)
    if (fork.tokens.length === source.tokens.length) this.events.add("a fork after a rollback")
  }

  async #runLayers(jobs, depth) {
    const { draftLayers } = this.#runner
    const requests = jobs
      .filter(({ slot }) => draftLayers?.canDraft(slot.id))
      .map(({ slot, nextToken, seen }) => {
        const draft = { length: slot.tokens.length, guesses: tokensFrom(this.roll, depth), rows: [] }
        seen.drafts.push(draft)
        const guess = (row, ahead) => draft.rows.push(row.all().slice()) && draft.guesses[ahead]
        return { sequenceId: slot.id, nextToken, guess }
      })
    if (draftLayers && !this.switchesLayers) expect(requests).toHaveLength(jobs.length)
    if (requests.length === 0) return
    this.events.add("draft layers")
    await draftLayers.catchUp()
    await draftLayers.draft(requests, depth)
  }

  #switchLayers() {
    const { draftLayers } = this.#runner
    draftLayers.active = false
    draftLayers.active = this.roll(3) > 0
  }

  /** If the busy slots leave too little room, the latest job ends. */
  async #makeRoom(tokens) {
    const clear = vi.spyOn(Slot.prototype, "clear")
    const fits = await this.#cache.makeRoom(tokens)
    if (clear.mock.calls.length > 0) this.events.add("an eviction")
    clear.mockRestore()
    if (!fits) await this.#finish(this.#running.at(-1))
    return fits
  }

  #save() {
    return this.#cache.saveOne()
  }

  async #finishOne() {
    if (this.#running.length > 0) await this.#finish(this.#pick(this.#running))
  }

  async #finish(running) {
    const { slot, request, text, seen } = running
    this.#running = this.#running.filter((other) => other !== running)
    this.#texts.push([...slot.tokens])
    this.#cache.release(slot, { save: true })
    if (seen.rows.length === 0) return
    const expected = (await this.cold.read(text)).slice(request.prompt.length - 1)
    this.#compare("model", seen.rows, expected)
    for (const { length, guesses, rows } of seen.drafts.toReversed())
      this.#compare("layers", rows, await this.cold.draft(length, guesses))
  }

  #compare(part, rows, expected) {
    this.worst[part] = Math.max(this.worst[part], ...rows.map((row, at) => distance(row, expected[at])))
  }
}

/** Plays a history while watching its slots, and returns its largest distances from a cold run. */
async function play(history, wanted) {
  const fork = vi.spyOn(Slot.prototype, "forkFrom")
  const load = vi.spyOn(Slot.prototype, "load")
  const { replay } = Rollback.prototype
  const replaySpy = vi.spyOn(Rollback.prototype, "replay").mockImplementation(function (length) {
    history.events.add("a replay")
    return replay.call(this, length)
  })
  const { save } = Slot.prototype
  const saveSpy = vi.spyOn(Slot.prototype, "save").mockImplementation(function (path, length) {
    if (length < this.tokens.length) history.events.add("a save at an earlier length")
    return save.call(this, path, length)
  })
  try {
    await history.play(wanted)
    // The prefix cache would take a failure of these for a miss, and compute the right logits anew.
    const failures = [fork, load].flatMap(({ mock }) =>
      mock.settledResults.filter(({ type }) => type === "rejected"),
    )
    expect([...failures, ...history.warnings]).toEqual([])
    return history.worst
  } finally {
    for (const spy of [fork, load, replaySpy, saveSpy]) spy.mockRestore()
  }
}

const EVENTS = [
  "drafts in one pass",
  "a pass beside a rollback",
  "a fork after a rollback",
  "an eviction",
  "a file after a restart",
]
const OF_CHECKPOINTS = ["a save at an earlier length"]
const OF_HYBRIDS = [...OF_CHECKPOINTS, "a replay"]

describe.each([
  ["llama", []],
  ["lfm2", OF_HYBRIDS],
  ["qwen35 with its own draft layer", [...OF_HYBRIDS, "draft layers"]],
  ["glm4moe with its own draft layer", ["draft layers"]],
  ["gemma4 with an assistant", [...OF_CHECKPOINTS, "draft layers"]],
])("%s", async (kind, ownEvents) => {
  const engine = await loadInProcess(...(await ALL_KINDS[kind]()))
  const cold = await coldRunner(engine)
  const { isHybrid } = engine.model.native
  const sharesCache = engine.draft?.sharesCache
  const tolerance = sharesCache ? TOLERANCES.gemma : TOLERANCES.usual
  // A plain model is rewound with no checkpoint, so its draft layers then read one token without its hidden state.
  const draftsExactly = engine.draft && (isHybrid || sharesCache)

  test.each(SEEDS)("the logits in history %i are those of a cold run", async (seed) => {
    const worst = await play(new History(engine, cold, seededDice(seed), false), [...EVENTS, ...ownEvents])
    expect(worst.model).toBeLessThan(tolerance)
    if (draftsExactly) expect(worst.layers).toBeLessThan(tolerance)
  })

  if (draftsExactly)
    test.each(SEEDS)("so are the model's in history %i, whose draft layers go off and on", async (seed) => {
      const worst = await play(new History(engine, cold, seededDice(-seed), true), ["draft layers"])
      expect(worst.model).toBeLessThan(tolerance)
      // Layers with no cache of their own have nothing to forget.
      if (sharesCache) expect(worst.layers).toBeLessThan(tolerance)
    })

  if (ownEvents.includes(OF_CHECKPOINTS[0]))
    test("a checkpoint that has read one wrong token is far outside the tolerance", async () => {
      const runner = await engine.runner({}, { ...PLAN, sequences: 2 })
      const text = tokensFrom(seededDice(7), 101)
      const right = text.slice(0, 100)
      for (const [sequenceId, tokens] of [right, right.with(-2, 256)].entries())
        await runner.decode([{ sequenceId, position: 0, tokens, outputs: 0 }])
      expect(await (await runner.sequences[1].checkpoint()).restore(0, 100)).toBe(true)
      const [[row]] = await runner.decode([{ sequenceId: 0, position: 100, tokens: [text[100]], outputs: 1 }])
      expect(distance(row.all(), (await cold.read(text))[100])).toBeGreaterThan(20 * tolerance)
    })
})

describe.each(Object.keys(WITH_DRAFT_LAYERS))("the draft layers of %s", async (kind) => {
  const engine = await loadInProcess(...(await WITH_DRAFT_LAYERS[kind]()))
  const cold = await coldRunner(engine)
  const tolerance = engine.draft.sharesCache ? TOLERANCES.gemma : TOLERANCES.usual
  const texts = [1, 2].map((seed) => tokensFrom(seededDice(seed), LONGEST_PROMPT))
  const GUESSES = [11, 22, 33, 44]

  // Short batches wait in the backlog, long ones are read apart, and a draft of one token takes the backlog along.
  test("get the inputs that llama.cpp's own driver gives them", async () => {
    const runner = await engine.runner({}, { ...PLAN, sequences: 3 })
    const drafts = texts.map(() => [])
    let position = 0
    for (const [length, depth] of [
      [1, 2],
      [50, 4],
      [3, 4],
      [1, 1],
      [4, 1],
      [20, 3],
    ]) {
      await runner.decode(
        texts.map((text, at) => ({
          sequenceId: 2 * at,
          position,
          tokens: text.slice(position, position + length),
          outputs: 1,
        })),
      )
      position += length
      const requests = texts.map((text, at) => {
        const rows = []
        drafts[at].unshift({ position, rows })
        const guess = (row, ahead) => rows.push(row.all().slice()) && GUESSES[ahead]
        return { sequenceId: 2 * at, nextToken: text[position], guess }
      })
      const guesses = GUESSES.slice(0, depth)
      expect(await runner.draftLayers.draft(requests, depth)).toEqual([guesses, guesses])
    }
    for (const [at, text] of texts.entries()) {
      await cold.read(text.slice(0, position + 1))
      for (const { position, rows } of drafts[at]) {
        const expected = await cold.draft(position, GUESSES.slice(0, rows.length))
        expect(Math.max(...rows.map((row, ahead) => distance(row, expected[ahead])))).toBeLessThan(tolerance)
      }
    }
  })

  if (!engine.draft.sharesCache)
    test("are far outside the tolerance with one wrong entry among hundreds in their cache", async () => {
      async function draftWith(spoiled) {
        await cold.read(texts[0], spoiled)
        return (await cold.draft(LONGEST_PROMPT - 1, [0]))[0]
      }
      const right = await draftWith(-1)
      for (const spoiled of [1, 300])
        expect(distance(await draftWith(spoiled), right)).toBeGreaterThan(10 * tolerance)
    })
})
