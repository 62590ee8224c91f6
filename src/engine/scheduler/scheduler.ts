import { setImmediate } from "node:timers/promises"
import { Notifier } from "../../util/notifier.js"
import { within } from "../../util/timers.js"
import { IDLE_SAVE_MS, type PrefixCache, type SlotRequest } from "../cache/prefix-cache.js"
import type { Slot } from "../cache/slot.js"
import { commonPrefixLength } from "../common-prefix.js"
import type { BatchEntry, Runner } from "../runner.js"
import { type Outcome, runDecodePass } from "./decode-pass.js"
import { DecodePlanner } from "./decode-planner.js"
import type { Job, RunningJob, WaitingJob } from "./job.js"
import {
  groupIntoPasses,
  MIN_CHUNK,
  type PrefillChunk,
  planPrefill,
  promptTokensLeft,
} from "./plan-prefill.js"
import { finishPrefillPass, prefillEntry } from "./prefill-pass.js"

/** Past about this many tokens in a sequence, attention is most of a step's work. */
const LONG_CONTEXT = 4096
/** A job waits for another's prefix only if that saves it this many tokens. */
const MIN_SHARED_TOKENS = 64

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, number) => total + number, 0)
}

/**
 * Continuous batching: one loop steps all running jobs. In each step, those that are decoding share a pass over the
 * weights, and then the others prefill a chunk.
 */
export class Scheduler {
  #queue: WaitingJob[] = []
  /** In the order in which they started. */
  #running: RunningJob[] = []
  #tokensPerMs = 0
  readonly #planner: DecodePlanner
  /**
   * Set by a step on a GPU in which every job decodes, and none ends. The jobs' output is then sent while the next
   * step's pass runs, so that the GPU does not wait for the sending.
   */
  #isSteady = false
  #closing = false
  readonly #wakeUp = new Notifier()
  readonly #loop: Promise<void>

  constructor(
    private readonly runner: Runner,
    private readonly cache: PrefixCache,
    /** Called whenever the jobs may have written something. */
    private readonly afterStep: () => void,
  ) {
    this.#planner = new DecodePlanner(runner)
    this.#loop = this.#run()
  }

  submit(jobs: readonly Job[]): void {
    this.#setQueue([...this.#queue, ...jobs.map((job) => ({ job, request: job.request }))])
    this.#wakeUp.notify()
  }

  /** Resolves when every job has ended and the cache is saved. */
  close(): Promise<void> {
    this.#closing = true
    this.#wakeUp.notify()
    return this.#loop
  }

  #setQueue(queue: WaitingJob[]): void {
    this.#queue = queue.sort((a, b) => Number(b.job.urgent) - Number(a.job.urgent))
  }

  async #run(): Promise<void> {
    for (;;) {
      for (const running of this.#running) if (running.job.cancelled) this.#finish(running)
      if (this.#queue.length > 0) await this.#admitJobs()
      this.#isSteady = false
      if (this.#running.length > 0) await this.#step()
      if (this.#isSteady) continue
      if (this.#running.length > 0 || this.#queue.length > 0) {
        await this.#flushAndYield()
        continue
      }
      this.afterStep()
      if (!this.#closing) await this.#waitForJobs(IDLE_SAVE_MS)
      while (this.#queue.length === 0 && (await this.cache.saveOne()));
      if (this.#queue.length > 0) continue
      if (this.#closing) return this.cache.finishWrites()
      await this.#waitForJobs()
    }
  }

  /** Sends what the jobs have written, and yields to the event loop, which brings new requests and cancellations. */
  async #flushAndYield(): Promise<void> {
    this.afterStep()
    await setImmediate()
  }

  readonly #whileGpuWorks = (): Promise<void> => {
    this.#isSteady = true
    return this.#flushAndYield()
  }

  async #waitForJobs(timeoutMs?: number): Promise<void> {
    await (timeoutMs ? within(timeoutMs, this.#wakeUp.wait()) : this.#wakeUp.wait())
    // One turn of the event loop lets requests that arrived together be admitted together.
    await setImmediate()
  }

  async #admitJobs(): Promise<void> {
    // Once a prompt does not fit in the KV cache, no later job overtakes it, or a long prompt could starve.
    let isFull = false
    for (const waiting of [...this.#queue]) {
      const { job, request } = waiting
      if (!job.cancelled) {
        if (isFull || !this.cache.hasSlotFor(request) || this.#waitsForSharedPrefix(request)) continue
        isFull = !this.cache.hasRoomFor(request, sum(this.#running.map(promptTokensLeft)))
        if (isFull) continue
      }
      this.#queue = this.#queue.filter((other) => other !== waiting)
      if (job.cancelled) job.end()
      else await this.#start(waiting)
    }
  }

  async #start({ job, request }: WaitingJob): Promise<void> {
    let running: RunningJob | undefined
    try {
      const assignment = await this.cache.assign(request)
      running = { job, request, slot: assignment.slot }
      this.#running = [...this.#running, running]
      await this.#lengthenShortPrefill(running.slot, request.prompt)
      if (request === job.request) job.start(assignment)
    } catch (error) {
      if (running) this.#finish(running, error)
      else job.end(error)
    }
  }

  /**
   * Rewinds a slot so that 32 to 63 remaining tokens become 64. In a long context on a CPU, the fast attention kernel
   * then makes it quicker.
   */
  async #lengthenShortPrefill(slot: Slot, prompt: readonly number[]): Promise<void> {
    const left = prompt.length - slot.tokens.length
    const from = prompt.length - MIN_CHUNK
    const isSlow =
      this.runner.onCpu && slot.tokens.length > LONG_CONTEXT && left >= MIN_CHUNK / 2 && left < MIN_CHUNK
    if (isSlow && slot.rewindableTo(from) === from) await slot.rewind(from)
  }

  /**
   * Whether a running job is about to compute this request's prefix, which it should then wait for and share.
   * If so, that job gets a boundary where the two prompts diverge.
   */
  #waitsForSharedPrefix(request: SlotRequest): boolean {
    const prefilling = this.#running.filter((running) => promptTokensLeft(running) > 0)
    if (prefilling.length === 0 || !request.reuse) return false
    const cached = this.cache.cachedLength(request)
    for (const { job, slot, request: other } of prefilling) {
      if (other.owner !== request.owner) continue
      const shared = Math.min(
        commonPrefixLength(other.prompt, request.prompt),
        other.prompt.length - 1,
        request.prompt.length - 1,
      )
      if (shared <= slot.tokens.length || shared - cached < MIN_SHARED_TOKENS) continue
      if (!job.boundaries.has(shared)) job.boundaries.set(shared, "shared-prefix")
      return true
    }
    return false
  }

  async #step(): Promise<void> {
    const decoding = this.#running.filter(({ nextToken }) => nextToken !== undefined)
    const chunks = planPrefill(this.#running, this.runner, this.#tokensPerMs)
    const mostTokens =
      sum(chunks.map(({ length }) => length)) +
      sum(decoding.map((running) => this.#planner.mostTokens(running)))
    if (!(await this.cache.makeRoom(mostTokens))) {
      // The KV cache is full, so the job that started last is preempted.
      this.#requeue(this.#running.at(-1) as RunningJob)
      return this.#step()
    }
    decoding.sort((a, b) => a.slot.id - b.slot.id)
    if (decoding.length > 0)
      await this.#decode(decoding, chunks.length === 0 ? this.#whileGpuWorks : undefined)
    for (const pass of groupIntoPasses(chunks, this.runner)) {
      const jobs = pass.map(({ running }) => running)
      await this.#attempt(jobs, () => this.#prefill(pass))
    }
  }

  /**
   * Preempts a job. It is queued again with `evaluated` and its next token as the prompt, and so resumes where it was.
   */
  #requeue(running: RunningJob, evaluated = running.slot.tokens): void {
    const { job, request, nextToken } = running
    this.#release(running)
    const prompt = nextToken === undefined ? request.prompt : [...evaluated, nextToken]
    this.#setQueue([{ job, request: { ...request, prompt } }, ...this.#queue])
  }

  async #decode(decoding: readonly RunningJob[], whileGpuWorks?: () => Promise<void>): Promise<void> {
    await this.#attempt(decoding, async () => {
      const outcomes: Outcome[] = []
      for (const pass of await this.#planner.plan(decoding))
        outcomes.push(...(await runDecodePass(this.runner, this.#planner, pass, whileGpuWorks)))
      return outcomes
    })
  }

  async #prefill(chunks: readonly PrefillChunk[]): Promise<Outcome[]> {
    const batch = chunks.map(prefillEntry)
    this.#planner.beforePrefill()
    const tile = chunks[0]?.tile
    if (tile) {
      const { sequenceId, position } = batch[0] as BatchEntry
      await tile.evaluate(sequenceId, position)
      return finishPrefillPass(chunks, batch, [], this.cache)
    }
    const began = performance.now()
    const rows = await this.runner.decode(batch)
    const tokens = sum(chunks.map(({ length }) => length))
    if (tokens >= MIN_CHUNK) this.#tokensPerMs = tokens / (performance.now() - began)
    return finishPrefillPass(chunks, batch, rows, this.cache)
  }

  /** Runs part of a step for some jobs, and ends those that are complete. If the runner fails, it ends them all. */
  async #attempt(jobs: readonly RunningJob[], work: () => Promise<Outcome[]>): Promise<void> {
    let outcomes: Omit<Outcome, "accepted">[]
    try {
      outcomes = await work()
    } catch (error) {
      for (const { slot } of jobs) slot.clear()
      outcomes = jobs.map((running) => ({ running, ended: true, error }))
    }
    for (const { running, ended, lostTokens, error } of outcomes) {
      if (ended) this.#finish(running, error)
      else if (lostTokens) this.#requeue(running, lostTokens)
    }
  }

  #release(running: RunningJob): void {
    this.#isSteady = false
    this.#running = this.#running.filter((other) => other !== running)
    this.cache.release(running.slot, { save: running.request.reuse })
  }

  #finish(running: RunningJob, error?: unknown): void {
    this.#release(running)
    running.job.end(error)
  }
}
