import { readFileSync, writeFileSync } from "node:fs"
import fc from "fast-check"
import { afterEach, describe, expect, test } from "vitest"
import { EXTENSIONS, listStates } from "../../../src/engine/cache/files.js"
import { PrefixCache } from "../../../src/engine/cache/prefix-cache.js"
import { FUZZ_SCALE } from "../../support/fuzz.js"
import { scratchFolder } from "../../support/processes.js"
import { brokenRules, conversations, oneIn, runnerFailures } from "../arbitraries.js"
import { FakeRunner, MEMORIES, openDisk, text } from "../fake-runner.js"

const runners = []
afterEach(() => expect(runners.splice(0).flatMap(({ violations }) => violations)).toEqual([]))

/** A cache on a fake runner. Without a folder it has no disk. */
async function setUp({ folder, ...options } = {}) {
  const runner = new FakeRunner({ batchSize: 8192, ...options })
  const warnings = []
  const cache = new PrefixCache(runner, folder && (await openDisk(folder)), (line) => warnings.push(line))
  runners.push(runner)

  async function append(slot, tokens) {
    expect(await cache.makeRoom(tokens.length)).toBe(true)
    await runner.decode([{ sequenceId: slot.id, position: slot.tokens.length, tokens, outputs: 0 }])
    slot.tokens.push(...tokens)
  }

  /** Does the scheduler's part: assigns a slot, and evaluates the rest of the prompt and an answer. */
  async function start(request, boundaries = [], answer = []) {
    const { slot, divergence } = await cache.assign(request)
    const sequence = runner.sequences[slot.id]
    const cached = slot.tokens.length
    expect(brokenRules(request, slot, sequence)).toEqual([])
    sequence.owner = request.owner
    for (const [at, kind] of boundaries.filter(([at]) => at > cached)) {
      await append(slot, request.prompt.slice(slot.tokens.length, at))
      await slot.checkpoint({ important: kind !== "tool-result" })
      if (kind === "system") await cache.saveSystemPrompt(slot, request)
    }
    await append(slot, [...request.prompt.slice(slot.tokens.length), ...answer])
    return { slot, cached, divergence, release: () => cache.release(slot, { save: request.reuse }) }
  }

  async function ask(prompt, { boundaries, answer, ...more } = {}) {
    const started = await start({ prompt, owner: "alice", reuse: true, ...more }, boundaries, answer)
    started.release()
    return started
  }

  return { runner, cache, warnings, start, ask }
}

const SYSTEM = text("S", 300)
const FIRST = [...SYSTEM, ...text("a", 300)]
const OTHER = [...SYSTEM, ...text("b", 300)]
const AT_SYSTEM = { boundaries: [[300, "system"]] }

describe("in memory", () => {
  test("a repeated prompt reuses all but its last token, and a next turn reuses the answer too", async () => {
    const { ask } = await setUp()
    const answer = text("A", 50)
    await ask(FIRST)
    expect((await ask(FIRST, { answer })).cached).toBe(599)
    expect(await ask([...FIRST, ...answer, 1, 2])).toMatchObject({ cached: 650, divergence: undefined })
  })

  test("a changed prompt reports where it diverges, but never from another owner's", async () => {
    const { ask } = await setUp()
    await ask(FIRST)
    expect((await ask(OTHER, { owner: "bob" })).divergence).toBeUndefined()
    expect(await ask(OTHER)).toMatchObject({ cached: 300, divergence: { at: 300, earlier: FIRST } })
  })

  test("side requests evict each other, and leave a long conversation alone", async () => {
    const { ask } = await setUp()
    await ask(FIRST)
    for (const name of "xyz") await ask(text(name, 40))
    expect((await ask(FIRST)).cached).toBe(599)
  })

  test("a request for a busy slot has to wait, though another slot is free", async () => {
    const { cache, start } = await setUp()
    const request = { prompt: FIRST, owner: "alice", reuse: true }
    const { slot } = await start({ ...request, slotId: 3 })
    expect(slot.id).toBe(1)
    expect([undefined, 0, 1].map((slotId) => cache.hasSlotFor({ ...request, slotId }))).toEqual([
      true,
      true,
      false,
    ])
  })

  test.each([
    ["plain", 590, 590],
    ["sliding-window", 590, 590],
    ["sliding-window", 450, 300],
    ["hybrid", 590, 300],
    ["hybrid", 290, 0],
  ])("a %s model whose prompt changes at token %i reuses %i", async (kind, changedAt, cached) => {
    const { ask } = await setUp({ memory: MEMORIES[kind], sequences: 1 })
    await ask(FIRST, AT_SYSTEM)
    expect((await ask([...FIRST.slice(0, changedAt), 1, 2])).cached).toBe(cached)
  })

  test("a long tool loop keeps six checkpoints, among them the system prompt's and the user's turn's", async () => {
    const { ask, runner } = await setUp({ memory: MEMORIES.hybrid, sequences: 1 })
    const results = Array.from({ length: 10 }, (_, n) => [400 + 10 * n, "tool-result"])
    await ask(FIRST, { boundaries: [[300, "system"], [350, "turn"], ...results] })
    expect(runner.checkpoints.size).toBe(6)
    expect((await ask([...FIRST.slice(0, 420), 1])).cached).toBe(350)
    expect((await ask(OTHER)).cached).toBe(300)
    await ask(text("x", 10))
    expect(runner.checkpoints.size).toBe(0)
  })

  test("n_cache_reuse shifts what follows a deletion, and other requests do not get that state", async () => {
    const { ask } = await setUp({ sequences: 1 })
    await ask([...FIRST, ...text("b", 300)])
    expect((await ask(OTHER, { minShiftedChunk: 64 })).cached).toBe(599)
    expect((await ask(OTHER)).cached).toBe(300)
  })
})

describe.each(Object.keys(MEMORIES))("with a disk, a %s model", (kind) => {
  const withDisk = (more) => setUp({ memory: MEMORIES[kind], folder: scratchFolder(), ...more })
  const AT_TURN = { boundaries: [[590, "turn"]] }
  /** A model that needs checkpoints is saved at the last of them. */
  const savedLength = kind === "plain" ? 599 : 590

  test("forks a prefix from a busy slot, even with no disk, and leaves that slot as it is", async () => {
    const { ask, start, runner } = await withDisk({ folder: undefined })
    const { slot } = await start({ prompt: FIRST, owner: "alice", reuse: true }, [[300, "turn"]])
    expect((await ask(OTHER)).cached).toBe(300)
    expect(runner.sequences[slot.id].tokens).toEqual(FIRST)
  })

  test("restores an evicted conversation for its owner alone", async () => {
    const { ask } = await withDisk({ sequences: 1 })
    await ask(FIRST, AT_TURN)
    expect((await ask(FIRST.slice(0, 595), { owner: "bob" })).cached).toBe(0)
    expect((await ask(FIRST)).cached).toBe(savedLength)
  })

  test("keeps the system prompt and a conversation's last turn across a restart, and drops earlier turns", async () => {
    const folder = scratchFolder()
    const before = await withDisk({ folder })
    await before.ask(FIRST.slice(0, 400), { boundaries: [...AT_SYSTEM.boundaries, [390, "turn"]] })
    await before.cache.saveOne()
    await before.ask(FIRST, AT_TURN)
    expect([await before.cache.saveOne(), await before.cache.saveOne()]).toEqual([true, false])
    await before.cache.finishWrites()
    expect(await listStates(folder)).toHaveLength(2)
    const { ask } = await withDisk({ folder })
    expect([(await ask(OTHER)).cached, (await ask(FIRST)).cached]).toEqual([300, savedLength])
  })
})

describe("the disk", () => {
  test.each([
    ["a short conversation", text("a", 255), {}],
    ["a conversation with cache_prompt off", FIRST, { reuse: false }],
  ])("does not get %s", async (_, prompt, more) => {
    const folder = scratchFolder()
    const { ask, cache } = await setUp({ folder })
    await ask(prompt, more)
    await cache.saveOne()
    await cache.finishWrites()
    expect(await listStates(folder)).toEqual([])
  })

  test("does not get a state that n_cache_reuse has shifted", async () => {
    const folder = scratchFolder()
    const { ask, cache } = await setUp({ folder, sequences: 1 })
    await ask([...FIRST, ...text("b", 300)])
    expect((await ask(OTHER, { minShiftedChunk: 64 })).cached).toBe(599)
    await cache.saveOne()
    await cache.finishWrites()
    expect(await listStates(folder)).toEqual([])
  })

  test("finishes a write in the background, and only a request that needs it waits", async () => {
    const folder = scratchFolder()
    const { ask, cache, runner } = await setUp({ folder, sequences: 1 })
    let endWrites
    runner.writesEnd = new Promise((resolve) => {
      endWrites = resolve
    })
    await ask(FIRST)
    await cache.saveOne()
    await ask(text("x", 10))
    expect(await listStates(folder)).toEqual([])
    const needy = ask(FIRST)
    setTimeout(endWrites, 20)
    expect((await needy).cached).toBe(599)
  })

  test("removes a damaged file, and falls back on the next best", async () => {
    const folder = scratchFolder()
    const before = await setUp({ folder })
    await before.ask(FIRST, AT_SYSTEM)
    await before.cache.saveOne()
    await before.cache.finishWrites()
    const [longest] = (await listStates(folder)).sort((a, b) => b.bytes - a.bytes)
    writeFileSync(longest.path, "damaged")
    expect((await (await setUp({ folder })).ask(FIRST)).cached).toBe(300)
    expect(await listStates(folder)).toHaveLength(1)
  })

  test.each(["save", "write"])("gives a warning when a %s fails, and the request goes on", async (step) => {
    const { ask, cache, runner, warnings } = await setUp({ folder: scratchFolder() })
    runner.failures.add(step)
    await ask(FIRST, AT_SYSTEM)
    await cache.finishWrites()
    expect(warnings).toEqual([`The prefix cache could not write to disk: ${step} failed`])
    expect((await ask(FIRST)).cached).toBe(599)
  })
})

describe("in one KV cache", () => {
  const requestFor = (prompt, more) => ({ prompt, owner: "alice", reuse: true, ...more })

  test("room is made by evicting the slot that was used longest ago, which is saved first", async () => {
    const { ask, runner } = await setUp({ folder: scratchFolder(), sequences: 4, capacity: 2000 })
    for (const name of "abcad") await ask(text(name, 600))
    const held = runner.sequences.map(({ tokens }) => tokens[0]).filter(Boolean)
    expect(held.sort()).toEqual([..."acd"].map((name) => text(name, 1)[0]).sort())
    expect((await ask(text("b", 600))).cached).toBe(599)
  })

  test("a prefix counts once for as long as any fork holds it, and nothing is evicted in vain", async () => {
    const { ask, start, cache, runner } = await setUp({ sequences: 3, capacity: 1200 })
    await ask(FIRST)
    await start(requestFor(OTHER))
    await start(requestFor([...SYSTEM, ...text("c", 300)]))
    expect([await cache.makeRoom(301), runner.usedCells]).toEqual([false, 1200])
    expect([await cache.makeRoom(300), runner.usedCells]).toEqual([true, 900])
  })

  test("a prompt has room if what it does not share with a busy slot fits, with some to spare", async () => {
    const { start, cache } = await setUp({ capacity: 1500 })
    expect(cache.hasRoomFor(requestFor(text("x", 1499)), 0)).toBe(true)
    await start(requestFor(FIRST))
    expect(cache.hasRoomFor(requestFor(OTHER), 0)).toBe(true)
    expect(cache.hasRoomFor(requestFor(OTHER), 200)).toBe(false)
    for (const more of [{ owner: "bob" }, { reuse: false }])
      expect(cache.hasRoomFor(requestFor(OTHER, more), 0)).toBe(false)
  })

  test("n_cache_reuse does not shift what another slot holds too", async () => {
    const { ask, start } = await setUp()
    const long = [...FIRST, ...text("b", 300)]
    await start(requestFor(long))
    await ask(long)
    expect((await ask(OTHER, { minShiftedChunk: 64 })).cached).toBe(300)
  })
})

describe.each(Object.keys(MEMORIES))("a %s model's long system prompt", (kind) => {
  const LONG = text("S", 2048)
  const turn = (name, length = 100) => [...LONG, ...text(name, length)]
  const AT_LONG = { boundaries: [[2048, "system"]] }

  /** Reads it in one request, goes on with `next`, and says how much of it a restart would find on disk. */
  async function savedAfter(next, { first = turn("a"), ...options } = {}) {
    const shape = { memory: MEMORIES[kind], folder: scratchFolder(), sequences: 1, ...options }
    const engine = await setUp(shape)
    await engine.ask(first, AT_LONG)
    await next(engine)
    await engine.cache.finishWrites()
    const indexes = (await listStates(shape.folder)).map(({ path }) =>
      JSON.parse(readFileSync(path + EXTENSIONS.index, "utf8")),
    )
    const hasOwnFile = indexes.some(({ shared, tokens }) => shared && tokens.length === 2048)
    const { cached } = await (await setUp(shape)).ask(turn("z"))
    return { cached, hasOwnFile }
  }

  test.each([
    ["its own answer", () => {}],
    ["the next turn", ({ ask }) => ask(turn("a", 200))],
  ])("does not hold up %s", async (_, next) => {
    expect(await savedAfter(next)).toEqual({ cached: 0, hasOwnFile: false })
  })

  test.each([
    ["when the engine is idle", ({ cache }) => cache.saveOne()],
    ["before its slot is given to another prompt", ({ ask }) => ask(text("x", 10))],
    ["before its slot is given to another owner", ({ ask }) => ask(turn("a"), { owner: "bob" })],
    ["before it is evicted for room", ({ ask }) => ask(text("x", 1000)), { sequences: 2, capacity: 3000 }],
    ["before the conversation outgrows it", ({ ask }) => ask(turn("a", 2049))],
    ["at once, if the conversation is the larger part", () => {}, { first: turn("a", 2049) }],
  ])("is saved %s", async (_, next, options) => {
    expect(await savedAfter(next, options)).toEqual({ cached: 2048, hasOwnFile: true })
  })
})

const actions = fc.array(
  fc.oneof(
    { arbitrary: fc.record({ ask: conversations, answer: fc.nat(150), staysBusy: oneIn(4) }), weight: 8 },
    fc.record({ fail: runnerFailures }),
    fc.constant({ idle: true }),
    fc.constant({ restart: true }),
  ),
  { minLength: 6, maxLength: 14 },
)

test.each(Object.keys(MEMORIES))(
  "whatever came before, a %s model's slot holds a prefix of its prompt, computed for its owner",
  async (kind) => {
    let reused = 0
    const property = fc.asyncProperty(
      fc.integer({ min: 1, max: 3 }),
      oneIn(3),
      fc.constantFrom(undefined, 1400, 2000),
      actions,
      async (sequences, diskOff, capacity, script) => {
        const options = {
          memory: MEMORIES[kind],
          sequences,
          capacity,
          folder: diskOff ? undefined : scratchFolder(),
        }
        let engine = await setUp(options)
        let busy = []
        const releaseAll = () => {
          for (const { release } of busy.splice(0)) release()
        }
        for (const { ask, answer, staysBusy, fail, idle, restart } of script) {
          if (fail) engine.runner.failures.add(fail)
          const mustWait =
            ask && !(engine.cache.hasSlotFor(ask.request) && engine.cache.hasRoomFor(ask.request, 0))
          if (idle || restart || mustWait) releaseAll()
          if (idle || restart) while (await engine.cache.saveOne());
          if (restart) await engine.cache.finishWrites()
          if (restart) engine = await setUp(options)
          if (!ask) continue
          const started = await engine.start(ask.request, ask.boundaries, text("A", answer))
          reused += started.cached
          for (const { slot, tokens } of busy)
            expect(engine.runner.sequences[slot.id].tokens.join()).toBe(tokens)
          if (staysBusy) busy = [...busy, { ...started, tokens: started.slot.tokens.join() }]
          else started.release()
        }
        await engine.cache.finishWrites()
        expect(runners.splice(0).flatMap(({ violations }) => violations)).toEqual([])
      },
    )
    await fc.assert(property, { seed: 1, numRuns: 30 * FUZZ_SCALE })
    // A cache that reused nothing would keep every rule.
    expect(reused).toBeGreaterThan(10_000)
  },
)
