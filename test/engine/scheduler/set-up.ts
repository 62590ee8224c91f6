import { afterEach, beforeEach, expect, vi } from "vitest"
import { PrefixCache } from "../../../src/engine/cache/prefix-cache.js"
import { Scheduler } from "../../../src/engine/scheduler/scheduler.js"
import { Notifier } from "../../../src/util/notifier.js"
import { brokenRules } from "../arbitraries.js"
import { FakeRunner, openDisk, tokenAfter } from "../fake-runner.js"

const runners = []
/** Far more than any test needs. */
const MOST_STEPS = 20_000

// The scheduler sizes its batches by the clock, so only the runner moves that.
beforeEach(() => vi.useFakeTimers({ toFake: ["performance", "setTimeout", "clearTimeout"] }))
afterEach(() => {
  vi.useRealTimers()
  expect(runners.splice(0).flatMap(({ violations }) => violations)).toEqual([])
})

/** What the fake model writes when it has a prompt to itself. */
export function answerAlone(prompt, length) {
  const tokens = [...prompt]
  while (tokens.length < prompt.length + length) tokens.push(tokenAfter(tokens))
  return tokens.slice(prompt.length)
}

/** It promises `chance` for each token, and gets every `wrongEvery`th one of the answer wrong. */
function drafterOf({ output }, answer, { chance = 0.99, wrongEvery = Number.POSITIVE_INFINITY }) {
  const copy = answer.map((token, at) => ((at + 1) % wrongEvery === 0 ? token + 1 : token))
  const draft = (length) => copy.slice(output.length, -1).slice(0, length)
  return { draft, chances: (most) => draft(most).map((_, at) => chance ** (at + 1)) }
}

/** A scheduler on a fake runner. Without a folder it has no disk. */
export async function setUp({ folder, msPerToken = 1, ...options } = {}) {
  const runner = new FakeRunner({ onDecode: (size) => vi.advanceTimersByTime(size * msPerToken), ...options })
  const cache = new PrefixCache(runner, folder && (await openDisk(folder)), () => {})
  const stepped = new Notifier()
  const jobs = []
  let stepCount = 0
  const scheduler = new Scheduler(runner, cache, () => {
    if (++stepCount === MOST_STEPS) {
      runner.violations.push("the scheduler makes no progress")
      for (const job of jobs) job.cancelled = true
    }
    stepped.notify()
  })
  const startOrder = []
  const assigned = []
  runners.push(runner)

  // A job that gave up its slot gets another without being started again, so the slots are checked here.
  const assign = cache.assign.bind(cache)
  cache.assign = async (request) => {
    const assignment = await assign(request)
    const sequence = runner.sequences[assignment.slot.id]
    runner.violations.push(...brokenRules(request, assignment.slot, sequence))
    sequence.owner = request.owner
    assigned.push(request)
    return assignment
  }

  /** Submits a job that writes `length` tokens. `throwsIn` names a callback that throws. With `copies`, it has a drafter. */
  function submit(prompt, { length = 3, boundaries, urgent = false, throwsIn, copies, ...more } = {}) {
    const job = {
      request: { prompt, owner: "alice", reuse: true, ...more },
      boundaries: new Map(boundaries),
      urgent,
      cancelled: false,
      output: [],
      /** The argument of each call of `end`. */
      ends: [],
      drafts: { drafted: 0, accepted: 0 },
      get tokensLeft() {
        return length - job.output.length
      },
      start({ slot }) {
        runner.require(job.cached === undefined, "a job was started twice")
        job.cached = slot.tokens.length
        startOrder.push(job)
        if (throwsIn === "start") throw new Error("start failed")
      },
      sample(row) {
        runner.require(job.ends.length === 0, "a job was stepped after its end")
        if (throwsIn === "sample") throw new Error("sample failed")
        job.output.push(runner.sample(row))
        return job.output.length < length ? job.output.at(-1) : undefined
      },
      guess: (row) => runner.sample(row),
      countDraft(drafted, accepted) {
        job.drafts.drafted += drafted
        job.drafts.accepted += accepted
      },
      end: (error) => job.ends.push(error?.message),
    }
    if (copies) job.drafter = drafterOf(job, answerAlone(prompt, length), copies)
    jobs.push(job)
    scheduler.submit([job])
    return job
  }

  /** Waits for this many steps, or until every job has ended. */
  async function steps(count = Number.POSITIVE_INFINITY) {
    for (let left = count; left > 0 && jobs.some(({ ends }) => ends.length === 0); left--)
      await stepped.wait()
  }

  return { runner, cache, scheduler, startOrder, assigned, submit, steps }
}
