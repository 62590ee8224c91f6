import fc from "fast-check"
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest"
import { ProxyError } from "../../../adapters/internal/errors.js"
import { ModelPool } from "../../../src/engine/pool/pool.js"
import { within } from "../../../src/util/timers.js"

beforeEach(() => vi.useFakeTimers())
afterEach(() => vi.useRealTimers())

const LOAD_MS = 100
const CLOSE_MS = 10
const delay = (ms) => new Promise((resolve) => setTimeout(resolve, ms))
const pass = (ms) => vi.advanceTimersByTimeAsync(ms)

/** A pool of fake models. `instances` lists all that were ever loaded, and `inMemory` those that still take memory. */
function setUp(settings = {}) {
  const log = []
  const instances = []
  const violations = []
  const pool = new ModelPool({ idleMs: 0, maxQueued: 100, log: (line) => log.push(line), ...settings })
  const inMemory = () => instances.filter(({ alive }) => alive).map(({ name }) => name)

  /** `gpuBytes` is what it takes of a GPU that has 10 bytes. */
  function model(
    name,
    { pinned = false, bytes = 0, gpuBytes, sequences = 1, failures = [], loadMs = LOAD_MS } = {},
  ) {
    async function load(signal) {
      const vram = gpuBytes && { total: 10, used: gpuBytes }
      const instance = { name, info: { device: "fake", sequences, vram }, alive: true, leases: 0, closes: 0 }
      instance.close = async () => {
        if (instance.alive && instance.leases > 0) violations.push(`${name} was closed while it was leased`)
        instance.closes++
        await delay(CLOSE_MS)
        instance.alive = false
      }
      if (inMemory().includes(name)) violations.push(`${name} was loaded twice`)
      if (failures.length > 0) throw failures.shift()
      instances.push(instance)
      await within(loadMs, undefined, signal)
      if (instance.alive && !signal.aborted) return instance
      instances.splice(instances.indexOf(instance), 1)
      throw new Error("it died while it was loading")
    }
    return { name, bytes, pinned, load }
  }

  /** Starts a request that holds a lease for some time. It resolves to its instance, or to the error. */
  function request(model, { ms = 0, keepSeconds, ...options } = {}) {
    const hold = async ({ instance, release }) => {
      if (instance.closes > 0) violations.push(`${model.name} was leased after it was closed`)
      instance.leases++
      await delay(ms)
      instance.leases--
      instance.lastRelease = { at: Date.now(), keepSeconds }
      release(keepSeconds)
      return instance
    }
    return pool.lease(model, options).then(hold, (error) => error)
  }

  /** Makes short requests, one after another. */
  async function ask(...models) {
    for (const one of models) await Promise.all([request(one), pass(1000)])
  }

  return { pool, log, instances, violations, inMemory, model, request, ask }
}

describe("loading", () => {
  test("requests that arrive together load a model once, and its status follows them", async () => {
    const { pool, instances, model, request } = setUp()
    const a = model("a", { sequences: 2 })
    expect(pool.statusOf(a).state).toBe("unloaded")
    for (let count = 0; count < 3; count++) request(a, { ms: 500 })
    expect(pool.statusOf(a)).toMatchObject({ state: "loading", running: 0, queued: 3 })
    await pass(LOAD_MS)
    expect(pool.statusOf(a)).toMatchObject({ state: "loaded", running: 2, queued: 1 })
    await pass(500)
    expect(pool.statusOf(a)).toMatchObject({ state: "loaded", running: 0, queued: 0 })
    expect(instances).toHaveLength(1)
  })

  test("a failed load is answered from memory, and tried again after a back-off that doubles", async () => {
    const { inMemory, model, request, ask } = setUp()
    const failures = ["first", "second"].map((cause) => new ProxyError("internal", cause))
    const a = model("a", { failures })
    const outcomes = []
    for (const wait of [0, 0, 4000, 1000, 0, 9000]) {
      await pass(wait)
      const { message, details } = await request(a)
      outcomes.push(`${message} ${details.retryAfter ?? "tried"}`)
    }
    expect(outcomes).toEqual(["first tried", "first 5", "first 1", "second tried", "second 10", "second 1"])
    await pass(1000)
    await ask(a)
    expect(inMemory()).toEqual(["a"])
  })

  test.each([
    ["goes on for the sake of a retry", "slow", ["slow"]],
    ["gives way to another model", "b", ["b"]],
  ])("a load whose request has hung up %s", async (_, next, expected) => {
    const { instances, model, request } = setUp()
    const models = { slow: model("slow", { loadMs: 60_000 }), b: model("b") }
    const client = new AbortController()
    request(models.slow, { signal: client.signal })
    await pass(1000)
    client.abort()
    await pass(58_000)
    const served = request(models[next])
    await pass(1001)
    expect([(await served).name, instances.map(({ name }) => name)]).toEqual([next, expected])
  })

  test("a model whose process has died is loaded again", async () => {
    const { pool, instances, model, ask } = setUp()
    const a = model("a")
    await ask(a)
    instances[0].alive = false
    expect(pool.statusOf(a).state).toBe("unloaded")
    await ask(a)
    expect(instances.map(({ alive }) => alive)).toEqual([false, true])
  })

  test("a request that was aborted while it waited loads nothing", async () => {
    const { instances, model, request } = setUp()
    const client = new AbortController()
    request(model("a"))
    const waiting = request(model("b"), { signal: client.signal })
    client.abort(new Error("hung up"))
    await pass(1000)
    expect([(await waiting).message, instances.length]).toEqual(["hung up", 1])
  })

  test("a full queue refuses a request, and with failIfBusy so does a busy model", async () => {
    const { model, request } = setUp({ maxQueued: 1 })
    const a = model("a")
    const outcomes = [{}, { failIfBusy: true }, {}, {}].map((options) => request(a, { ms: 10, ...options }))
    await pass(1000)
    expect((await Promise.all(outcomes)).map(({ message }) => message)).toEqual([
      undefined,
      "The model a is busy",
      undefined,
      "The model a has a full queue (1 requests; limits.queue)",
    ])
  })

  test("a closed pool has unloaded its models, and loads no more", async () => {
    const { pool, inMemory, model, request, ask } = setUp()
    await ask(model("a"), model("b", { pinned: true }))
    await Promise.all([pool.close(), pass(CLOSE_MS)])
    expect([(await request(model("c"))).kind, inMemory()]).toEqual(["overloaded", []])
  })

  test.each([
    ["stops", (signal) => signal],
    ["ends in that moment", () => new AbortController().signal],
  ])("closing leaves nothing of a model whose load %s", async (_, signalOf) => {
    const { pool, inMemory, model, request } = setUp()
    const a = model("a")
    const waiting = request({ ...a, load: (signal) => a.load(signalOf(signal)) })
    const left = pool.close().then(inMemory)
    await pass(1000)
    expect([(await waiting).kind, await left]).toEqual(["overloaded", []])
  })
})

describe("making room", () => {
  test("evicts the least recently used model, and says why", async () => {
    const { log, inMemory, model, ask } = setUp({ maxLoaded: 2 })
    const [a, b, c] = [model("a"), model("b"), model("c")]
    await ask(a, b, a, c)
    expect([inMemory(), log]).toEqual([["a", "c"], ["Unloaded b: c needs the room"]])
  })

  test("evicts an idle model before a busy one that was used longer ago", async () => {
    const { inMemory, model, request, ask } = setUp({ maxLoaded: 2 })
    request(model("a"), { ms: 60_000 })
    await ask(model("b"), model("c"))
    expect(inMemory()).toEqual(["a", "c"])
  })

  test("requests that alternate between two models are served in batches", async () => {
    const { instances, violations, model, request } = setUp({ maxLoaded: 1 })
    const models = [model("a"), model("b")]
    const served = []
    for (let count = 0; count < 12; count++) {
      served.push(request(models[count % 2], { ms: 300 }))
      await pass(100)
    }
    await pass(5000)
    expect((await Promise.all(served)).map(({ name }) => name).join("")).toBe("ab".repeat(6))
    expect([instances.map(({ name }) => name), violations]).toEqual([["a", "b"], []])
  })

  test.each([1, 2])("%i models that are never idle do not starve another", async (maxLoaded) => {
    const { violations, model, request } = setUp({ maxLoaded })
    const busy = [model("a"), model("b")].slice(0, maxLoaded)
    const served = vi.fn()
    for (let tick = 0; tick < 20; tick++) {
      for (const one of busy) request(one, { ms: 1000 })
      if (tick === 5) request(model("c")).then(served)
      await pass(300)
    }
    expect([served.mock.calls.length, violations]).toEqual([1, []])
  })

  test("a busy model takes requests again when the one that needed its room hangs up", async () => {
    const { instances, model, request } = setUp({ maxLoaded: 1 })
    const [a, client] = [model("a"), new AbortController()]
    request(a, { ms: 60_000 })
    await pass(1000)
    request(model("b"), { signal: client.signal })
    await pass(5000)
    const served = vi.fn()
    request(a).then(served)
    await pass(1000)
    expect(served).not.toHaveBeenCalled()
    client.abort()
    await pass(1)
    expect([served.mock.calls.length, instances.length]).toEqual([1, 1])
  })

  test("a model that fits does not wait behind a larger one that waits for room", async () => {
    const { inMemory, model, request } = setUp()
    request(model("a", { bytes: 4, gpuBytes: 5 }), { ms: 60_000 })
    await pass(1000)
    request(model("large", { bytes: 6, gpuBytes: 8 }))
    request(model("small", { bytes: 1, gpuBytes: 2 }), { ms: 5000 })
    await pass(1000)
    expect(inMemory()).toEqual(["a", "small"])
    await pass(60_000)
    expect(inMemory()).toEqual(["large"])
  })

  test("never evicts a pinned model, even if that exceeds max_loaded", async () => {
    const { inMemory, model, ask } = setUp({ maxLoaded: 1 })
    await ask(model("kept", { pinned: true }), model("a"), model("b"))
    expect(inMemory()).toEqual(["kept", "b"])
  })

  test("evicts until the new model's weights fit in video memory, with a quarter to spare", async () => {
    const { inMemory, model, ask } = setUp()
    await ask(...[..."abc"].map((name) => model(name, { bytes: 2, gpuBytes: 3 })))
    expect(inMemory()).toEqual(["a", "b", "c"])
    await ask(model("large", { bytes: 4, gpuBytes: 5 }))
    expect(inMemory()).toEqual(["c", "large"])
  })

  test.each([
    ["for lack of memory evicts a model and is tried again", "out_of_memory", ["b", "c"]],
    ["as a command that exits does the same", "exited_at_start", ["b", "c"]],
    ["for another reason evicts nothing", undefined, ["a", "b"]],
  ])("a load that fails %s", async (_, code, expected) => {
    const { inMemory, model, ask } = setUp()
    await ask(model("a"), model("b"), model("c", { failures: [new ProxyError("internal", "", { code })] }))
    expect(inMemory()).toEqual(expected)
  })

  test("a command that has exited with nothing beside it evicts nothing the next time", async () => {
    const { inMemory, model, ask } = setUp()
    const exit = new ProxyError("internal", "", { code: "exited_at_start" })
    const broken = model("broken", { failures: [exit, exit] })
    await ask(broken, model("a"))
    await pass(10_000)
    await ask(broken)
    expect(inMemory()).toEqual(["a"])
  })
})

describe("unloading", () => {
  test.each([
    ["after the idle time", {}, undefined, 5],
    ["after keep_alive", {}, 20, 20],
    ["at once with a keep_alive of 0", {}, 0, 0],
    ["never with a negative keep_alive", {}, -1, undefined],
    ["never if it is pinned", { pinned: true }, 0, undefined],
  ])("an unused model is unloaded %s", async (_, options, keepSeconds, expected) => {
    const { inMemory, model, request } = setUp({ idleMs: 5000 })
    request(model("a", options), { keepSeconds })
    await pass(LOAD_MS + 100)
    let seconds = 0
    for (; inMemory().length > 0 && seconds < 60; seconds++) await pass(1000)
    expect(seconds).toBe(expected ?? 60)
  })

  test("a retired model is unloaded when its last request ends, though it is pinned, and others load meanwhile", async () => {
    const { pool, inMemory, model, request } = setUp()
    const a = model("a", { pinned: true })
    request(a, { ms: 1000 })
    await pass(500)
    pool.retire(a)
    request(model("b"))
    await pass(500)
    expect(inMemory()).toEqual(["a", "b"])
    await pass(500)
    expect(inMemory()).toEqual(["b"])
  })
})

const requests = fc.record({
  ms: fc.constantFrom(0, 30, 400),
  keepSeconds: fc.constantFrom(undefined, undefined, 0, 1, -1),
  hangsUpAfter: fc.constantFrom(...Array(6).fill(undefined), 0, 50, 250),
})

/** Each happens to one of four models, after a pause. */
const events = fc.array(
  fc.tuple(
    fc.constantFrom(0, 5, 60, 300),
    fc.nat(3),
    fc.oneof(
      { arbitrary: fc.record({ ask: requests }), weight: 10 },
      fc.constant({ crash: true }),
      fc.constant({ retire: true }),
      fc.record({ failLoad: fc.constantFrom("out_of_memory", "other") }),
    ),
  ),
  { minLength: 5, maxLength: 25 },
)

test("in any mix of requests, crashes and edits, max_loaded holds, no leased model is closed, and every request ends", async () => {
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 3 }), events, async (maxLoaded, script) => {
    const { pool, instances, violations, inMemory, model, request } = setUp({ maxLoaded, idleMs: 200 })
    const failures = []
    const models = [..."abcd"].map((name) => {
      const plain = model(name, { failures })
      const load = (signal) => {
        if (inMemory().length >= maxLoaded) violations.push(`${name} was loaded beside ${inMemory()}`)
        return plain.load(signal)
      }
      return { ...plain, load }
    })
    let unanswered = 0
    for (const [pause, at, { ask, crash, retire, failLoad }] of script) {
      await pass(pause)
      if (crash) for (const one of instances) one.alive &&= one.name !== models[at].name
      if (retire) pool.retire(models[at])
      if (failLoad) failures.push(new ProxyError("internal", "", { code: failLoad }))
      if (!ask) continue
      unanswered++
      const client = new AbortController()
      if (ask.hangsUpAfter !== undefined) setTimeout(() => client.abort(), ask.hangsUpAfter)
      request(models[at], { ...ask, signal: client.signal }).then(() => unanswered--)
    }
    await vi.runAllTimersAsync()
    expect([violations, unanswered]).toEqual([[], 0])
    for (const one of models) expect(pool.statusOf(one)).toMatchObject({ running: 0, queued: 0 })
    await Promise.all([pool.close(), pass(CLOSE_MS)])
    expect(instances.filter(({ closes }) => closes !== 1)).toEqual([])
  })
  await fc.assert(property, { seed: 1, numRuns: 100 })
})

test("in any mix of requests, a model is unloaded as idle only when its last request's keep_alive has run out", async () => {
  const property = fc.asyncProperty(events, async (script) => {
    const early = []
    const { instances, model, request } = setUp({
      idleMs: 200,
      log(line) {
        const { at, keepSeconds = 0.2 } = instances.findLast(({ name }) =>
          line.includes(` ${name}:`),
        ).lastRelease
        if (keepSeconds < 0 || Date.now() < at + keepSeconds * 1000) early.push(line)
      },
    })
    const models = [..."abcd"].map((name) => model(name))
    for (const [pause, at, { ask }] of script) {
      await pass(pause)
      if (ask) request(models[at], ask)
    }
    await vi.runAllTimersAsync()
    expect(early).toEqual([])
  })
  await fc.assert(property, { seed: 1, numRuns: 100 })
})

describe("a caller who gives way", () => {
  const deferred = () => ({ caller: { givesWay: true }, signal: new AbortController().signal })

  test("is interrupted by any other request, and waits until a second after the last", async () => {
    const { pool, model, request } = setUp()
    const [a, b] = [model("a"), model("b")]
    const [lease] = await Promise.all([pool.lease(a, deferred()), pass(LOAD_MS)])
    request(b, { ms: 5000 })
    expect(lease.signal.aborted).toBe(true)
    lease.release()
    request(a, { ...deferred(), ms: 5000 })
    await pass(LOAD_MS + 5900)
    expect(pool.statusOf(a).running).toBe(0)
    await pass(200)
    expect(pool.statusOf(a).running).toBe(1)
  })

  test("evicts a model only after a quiet minute", async () => {
    const { model, request, ask, inMemory } = setUp({ maxLoaded: 1 })
    const [a, b] = [model("a"), model("b")]
    await ask(b)
    request(a, deferred())
    await pass(55_000)
    expect(inMemory()).toEqual(["b"])
    await pass(6000)
    expect(inMemory()).toEqual(["a"])
  })
})
