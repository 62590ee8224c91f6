import { setImmediate } from "node:timers/promises"
import { Notifier } from "../../util/notifier.js"
import { within } from "../../util/timers.js"
import type { PrefixCache } from "../cache/prefix-cache.js"
import type { Slot } from "../cache/slot.js"
import { commonPrefixLength } from "../common-prefix.js"
import { StepCosts } from "../drafting/step-costs.js"
import type { BatchEntry, LogitsRow, Runner } from "../runners/runner.js"
import type { Job, RunningJob } from "./job.js"
import { type BatchPart, MIN_CHUNK, planBatch, shapeOf, takesTurns, withDrafts } from "./plan-batch.js"
import { Rollback } from "./rollback.js"

/** Past about this many tokens in a sequence, attention is most of a step's work. */
const LONG_CONTEXT = 4096
/** A job waits for another's prefix only if that saves it this many tokens. */
const MIN_SHARED_TOKENS = 64
/** How long the scheduler must be idle before it saves conversations to disk. */
const IDLE_SAVE_MS = 2000

function toBatchEntry({ running: { job, slot }, tokens, drafted = 0 }: BatchPart): BatchEntry {
  const position = slot.tokens.length
  const isPastPrompt = position + tokens.length >= job.request.prompt.length
  const logitsAt = isPastPrompt ? [...tokens.keys()].slice(-1 - drafted) : []
  return { sequenceId: slot.id, position, tokens, logitsAt }
}

/** What a step has done for one job. `length` is how many of its slot's tokens are right. */
interface Outcome {
  running: RunningJob
  length: number
  ended: boolean
  error?: unknown
}

/** Continuous batching: one loop steps all running jobs together, so that they share each pass over the weights. */
export class Scheduler {
  #queue: Job[] = []
  /** In the order of their slots' ids, as a batch must be. */
  #running: RunningJob[] = []
  #tokensPerMs = 0
  readonly #stepCosts = new StepCosts()
  /** How many steps a job has had to itself, while others were decoding too. */
  #turns = 0
  #closing = false
  readonly #wakeUp = new Notifier()
  readonly #loop: Promise<void>

  constructor(
    private readonly runner: Runner,
    private readonly cache: PrefixCache,
    private readonly afterStep: () => void,
  ) {
    this.#loop = this.#run()
  }

  submit(jobs: readonly Job[]): void {
    this.#queue = [...this.#queue, ...jobs].sort((a, b) => Number(b.urgent) - Number(a.urgent))
    this.#wakeUp.notify()
  }

  /** Resolves when every job has ended and the cache is saved. */
  close(): Promise<void> {
    this.#closing = true
    this.#wakeUp.notify()
    return this.#loop
  }

  async #run(): Promise<void> {
    for (;;) {
      for (const running of this.#running) if (running.job.cancelled) this.#finish(running)
      if (this.#queue.length > 0) await this.#admitJobs()
      if (this.#running.length > 0) await this.#step()
      this.afterStep()
      if (this.#running.length > 0 || this.#queue.length > 0) continue
      if (!this.#closing) await this.#waitForJobs(IDLE_SAVE_MS)
      while (this.#queue.length === 0 && (await this.cache.saveOne()));
      if (this.#queue.length > 0) continue
      if (this.#closing) return this.cache.finishWrites()
      await this.#waitForJobs()
    }
  }

  async #waitForJobs(timeoutMs?: number): Promise<void> {
    await (timeoutMs ? within(timeoutMs, this.#wakeUp.wait()) : this.#wakeUp.wait())
    // One turn of the event loop lets requests that arrived together be admitted together.
    await setImmediate()
  }

  async #admitJobs(): Promise<void> {
    for (const job of [...this.#queue]) {
      if (!job.cancelled && (!this.cache.hasSlotFor(job.request) || this.#waitsForSharedPrefix(job))) continue
      this.#queue = this.#queue.filter((other) => other !== job)
      if (job.cancelled) job.end()
      else await this.#start(job)
    }
  }

  async #start(job: Job): Promise<void> {
    let running: RunningJob | undefined
    try {
      const assignment = await this.cache.assign(job.request)
      running = { job, slot: assignment.slot }
      this.#running = [...this.#running, running].sort((a, b) => a.slot.id - b.slot.id)
      await this.#lengthenShortPrefill(running.slot, job.request.prompt)
      job.start(assignment)
    } catch (error) {
      if (running) this.#finish(running, error)
      else job.end(error)
    }
  }

  /** In a long context on a CPU, 64 tokens in the fast attention kernel take less time than 32 to 63 without it. */
  async #lengthenShortPrefill(slot: Slot, prompt: readonly number[]): Promise<void> {
    const left = prompt.length - slot.tokens.length
    const from = prompt.length - MIN_CHUNK
    const isSlow =
      this.runner.onCpu && slot.tokens.length > LONG_CONTEXT && left >= MIN_CHUNK / 2 && left < MIN_CHUNK
    if (isSlow && slot.rewindableTo(from) === from) await slot.rewind(from)
  }

  /**
   * Whether a running job is about to compute this job's prefix, which this one should then wait for and copy.
   * If so, that job gets a boundary where the two prompts diverge.
   */
  #waitsForSharedPrefix({ request }: Job): boolean {
    if (!request.reuse || !this.cache.canFork) return false
    const cached = this.cache.cachedLength(request)
    for (const { job, slot } of this.#running) {
      const { prompt, owner } = job.request
      if (owner !== request.owner) continue
      const shared = Math.min(
        commonPrefixLength(prompt, request.prompt),
        prompt.length - 1,
        request.prompt.length - 1,
      )
      if (shared <= slot.tokens.length || shared - cached < MIN_SHARED_TOKENS) continue
      if (!job.boundaries.has(shared)) job.boundaries.set(shared, "shared-prefix")
      return true
    }
    return false
  }

  async #step(): Promise<void> {
    const { batchSize, memory } = this.runner
    const planned = planBatch(this.#running, { batchSize, tokensPerMs: this.#tokensPerMs })
    const isPrefilling = this.#running.some(({ nextToken }) => nextToken === undefined)
    const limits = { batchSize, replays: memory.kind === "recurrent" }
    const batch = isPrefilling ? planned : withDrafts(this.#partsToDecode(planned), this.#stepCosts, limits)
    const rollbacks = new Map<RunningJob, Rollback>()
    try {
      const rows = await this.#evaluate(batch, rollbacks, isPrefilling)
      const outcomes: Outcome[] = []
      for (const [at, part] of batch.entries()) outcomes.push(await this.#advance(part, rows[at] ?? []))
      // A rollback may run a batch of its own, so all of them wait until every row has been sampled.
      for (const { running, length, ended, error } of outcomes) {
        await rollbacks.get(running)?.keep(length)
        if (ended) this.#finish(running, error)
      }
    } catch (error) {
      for (const { running } of batch.filter((part) => this.#running.includes(part.running))) {
        running.slot.clear()
        this.#finish(running, error)
      }
    } finally {
      for (const rollback of rollbacks.values()) rollback.dispose()
    }
  }

  #partsToDecode(parts: BatchPart[]): BatchPart[] {
    if (!takesTurns(parts.length, this.#stepCosts)) return parts
    const at = this.#turns++ % parts.length
    return parts.slice(at, at + 1)
  }

  /** Runs a batch, and measures it. `rollbacks` gets one for each job that has a draft. */
  async #evaluate(
    batch: readonly BatchPart[],
    rollbacks: Map<RunningJob, Rollback>,
    isPrefilling: boolean,
  ): Promise<LogitsRow[][]> {
    const began = performance.now()
    for (const { running, drafted } of batch)
      if (drafted) rollbacks.set(running, await Rollback.prepare(this.runner, running.slot))
    const rows = await this.runner.decode(batch.map(toBatchEntry))
    const ms = performance.now() - began
    const size = batch.reduce((sum, { tokens }) => sum + tokens.length, 0)
    if (!isPrefilling) this.#stepCosts.record(shapeOf(batch), ms)
    else if (size >= MIN_CHUNK) this.#tokensPerMs = size / ms
    return rows
  }

  /**
   * Samples a job's rows in order, for as long as each token is the drafted one. Every token is sampled from the
   * logits that it would have had without the draft, by the same sampler, so the draft cannot change the answer.
   */
  async #advance({ running, tokens, drafted = 0 }: BatchPart, rows: readonly LogitsRow[]): Promise<Outcome> {
    const { job, slot } = running
    slot.tokens.push(...tokens)
    let length = slot.tokens.length - drafted
    try {
      if (rows.length === 0) await this.#keepStateAtBoundary(running)
      for (const row of rows) {
        running.nextToken = await job.sample(row)
        if (running.nextToken === undefined) return { running, length, ended: true }
        if (running.nextToken !== slot.tokens[length]) break
        length++
      }
      return { running, length, ended: false }
    } catch (error) {
      return { running, length, ended: true, error }
    }
  }

  async #keepStateAtBoundary({ job, slot }: RunningJob): Promise<void> {
    const boundary = job.boundaries.get(slot.tokens.length)
    if (boundary) await slot.checkpoint({ important: boundary === "system" || boundary === "turn" })
    if (boundary === "system") await this.cache.saveSystemPrompt(slot)
  }

  #finish(running: RunningJob, error?: unknown): void {
    this.#running = this.#running.filter((other) => other !== running)
    this.cache.release(running.slot, { save: running.job.request.reuse })
    running.job.end(error)
  }
}
