import { Notifier } from "../../../util/notifier.js"
import { within } from "../../../util/timers.js"
import { IDLE_SAVE_MS, MIN_SAVED_TOKENS, type PrefixCache } from "../../cache/prefix-cache.js"
import type { Slot } from "../../cache/slot.js"
import { commonPrefixLength } from "../../common-prefix.js"
import type { JobScheduler, StreamedJob } from "../../scheduler/job.js"
import { JobRun, type ServerConnection } from "./job-run.js"
import { PrefillOrder } from "./prefill-order.js"

/** The length of a job's system prompt, if that is long enough to save. */
function systemLength({ boundaries }: StreamedJob): number {
  const [length = 0] = [...boundaries].find(([, kind]) => kind === "system") ?? []
  return length >= MIN_SAVED_TOKENS ? length : 0
}

/** Gives each job a slot through the prefix cache. llama-server batches the running jobs by itself. */
export class ServerScheduler implements JobScheduler {
  #queue: StreamedJob[] = []
  readonly #running = new Set<StreamedJob>()
  /** The jobs whose system prompt is being computed, and will then be on disk. */
  readonly #readingSystem = new Set<StreamedJob>()
  readonly #prefillOrder = new PrefillOrder()
  #closing = false
  /** Set by anything that may let a waiting job start. The loop could miss a notification while it awaits. */
  #changed = false
  readonly #wakeUp = new Notifier()
  readonly #loop: Promise<void>

  constructor(
    private readonly connection: ServerConnection,
    private readonly cache: PrefixCache,
    private readonly afterStep: () => void,
  ) {
    this.#loop = this.#run()
  }

  submit(jobs: readonly StreamedJob[]): void {
    this.#queue = [...this.#queue, ...jobs].sort((a, b) => Number(b.urgent) - Number(a.urgent))
    this.#notify()
  }

  close(): Promise<void> {
    this.#closing = true
    this.#notify()
    return this.#loop
  }

  #notify(): void {
    this.#changed = true
    this.#wakeUp.notify()
  }

  /** Only this loop touches a slot that no job has. */
  async #run(): Promise<void> {
    for (;;) {
      this.#changed = false
      await this.#admitJobs()
      if (this.#running.size === 0) {
        if (!this.#changed && !this.#closing) await within(IDLE_SAVE_MS, this.#wakeUp.wait())
        while (!this.#changed && (await this.cache.saveOne()));
        if (!this.#changed && this.#closing) return this.cache.finishWrites()
      }
      if (!this.#changed) await this.#wakeUp.wait()
    }
  }

  async #admitJobs(): Promise<void> {
    for (const job of [...this.#queue]) {
      if (!job.cancelled && (!this.cache.hasSlotFor(job.request) || this.#waitsForSystemPrompt(job))) continue
      this.#queue = this.#queue.filter((other) => other !== job)
      if (job.cancelled) this.#end(job)
      else await this.#start(job)
    }
  }

  #waitsForSystemPrompt({ request }: StreamedJob): boolean {
    if (!request.reuse) return false
    return [...this.#readingSystem].some((other) => {
      const { owner, prompt } = other.request
      return owner === request.owner && commonPrefixLength(prompt, request.prompt) >= systemLength(other)
    })
  }

  async #start(job: StreamedJob): Promise<void> {
    let slot: Slot | undefined
    try {
      const assignment = await this.cache.assign(job.request)
      slot = assignment.slot
      job.start(assignment)
    } catch (error) {
      return this.#end(job, slot, error)
    }
    this.#running.add(job)
    void this.#compute(job, slot).then(
      () => this.#end(job, slot),
      (error: unknown) => this.#end(job, slot, error),
    )
  }

  async #compute(job: StreamedJob, slot: Slot): Promise<void> {
    const run = new JobRun(job, slot, this.connection, this.#prefillOrder)
    const length = systemLength(job)
    // A slot can be saved only between requests, so the system prompt is a request of its own.
    if (length > slot.tokens.length) {
      if (this.cache.canFork) this.#readingSystem.add(job)
      await run.prefill(length)
      if (!job.cancelled) await this.cache.saveSystemPrompt(slot, job.request)
      this.#readingSystem.delete(job)
      this.#notify()
    }
    this.afterStep()
    await run.generate(this.afterStep)
  }

  #end(job: StreamedJob, slot?: Slot, error?: unknown): void {
    this.#running.delete(job)
    this.#readingSystem.delete(job)
    // After a failure, there is no telling what the server has in the slot.
    if (error !== undefined) slot?.clear()
    if (slot) this.cache.release(slot, { save: job.request.reuse })
    job.end(error)
    this.afterStep()
    this.#notify()
  }
}
