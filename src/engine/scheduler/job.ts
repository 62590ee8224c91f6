import type { Assignment, SlotRequest } from "../cache/prefix-cache.js"
import type { Slot } from "../cache/slot.js"
import type { Drafter } from "../drafting/drafter.js"
import type { LayerAcceptance } from "../drafting/layer-acceptance.js"
import type { CompletionPlan, NextToken } from "../generation/completion.js"
import type { WrittenToken } from "../generation/written-tokens.js"
import type { PromptBoundary } from "../prompt/boundaries.js"
import type { Logits } from "../sampling/logits.js"

/** One completion for the scheduler to compute. A request has a job for each of its choices. */
export interface Job {
  readonly request: SlotRequest
  /** Prefill pauses at these token counts, so that the state there can be kept. The scheduler may add more. */
  readonly boundaries: Map<number, PromptBoundary>
  /** It goes ahead of other jobs. Fill-in-the-middle does, since an editor discards a late suggestion. */
  readonly urgent: boolean
  /** Once this is true, the job ends before the next step. */
  readonly cancelled: boolean
  /** Absent if the job drafts nothing. */
  readonly drafter?: Pick<Drafter, "chances" | "draft">
  /** How many more tokens its answer may have. */
  readonly tokensLeft: number
  /** Called when the job first has a slot. */
  start(assignment: Assignment): void
  /** Samples from a row of logits. Returns the token to evaluate next, or `undefined` if the job is complete. */
  sample(row: Logits): number | undefined
  /** The token that it would sample from the draft layers' logits, after `ahead` more tokens. */
  guess(row: Logits, ahead: number): number
  countDraft(drafted: number, accepted: number): void
  /** Called exactly once, however the job ends, and also if it never started. */
  end(error?: unknown): void
}

/** A job as a runner that samples by itself sees it. Such a runner calls these in place of `sample`. */
export interface StreamedJob extends Job {
  readonly plan: CompletionPlan
  readonly next: NextToken
  accept(token: WrittenToken): void
  /** Ends the answer where the runner has ended it. */
  finish(reason: "stop" | "length"): void
  /** The runner has reused this many more tokens than the job's slot held at its start. It may be negative. */
  correctReuse(tokens: number): void
}

/** Computes the jobs of one model. */
export interface JobScheduler {
  submit(jobs: readonly StreamedJob[]): void
  /** Resolves when every job has ended and the cache is saved. */
  close(): Promise<void>
}

export interface WaitingJob {
  job: Job
  /** The job's own, unless it had to give up a slot. Then the prompt also has the answer so far. */
  request: SlotRequest
}

export interface RunningJob extends WaitingJob {
  slot: Slot
  /** How often the draft layers have been right in this answer. Set once it is decoding. */
  acceptance?: LayerAcceptance
  /** The sampled token that has yet to be evaluated. Unset during prefill. */
  nextToken?: number
}
