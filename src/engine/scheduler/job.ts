import type { Assignment, SlotRequest } from "../cache/prefix-cache.js"
import type { Slot } from "../cache/slot.js"
import type { Drafter } from "../drafting/drafter.js"
import type { LayerAcceptance } from "../drafting/layer-acceptance.js"
import type { PromptBoundary } from "../prompt/boundaries.js"
import type { ImageTile } from "../runner.js"
import type { Logits } from "../sampling/logits.js"

/** One completion for the scheduler to compute. A request has a job for each of its choices. */
export interface Job {
  readonly request: SlotRequest
  /** Prefill pauses at these token counts, so that the state there can be kept. The scheduler may add more. */
  readonly boundaries: Map<number, PromptBoundary>
  /** The tiles of its prompt's images, by the index of the first token of each. */
  readonly tiles?: ReadonlyMap<number, ImageTile>
  /** An urgent job goes ahead of the others. Fill-in-the-middle is urgent, since an editor discards a late suggestion. */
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

export interface WaitingJob {
  job: Job
  /** The job's own request. If the job was preempted and lost its slot, the prompt also includes the answer so far. */
  request: SlotRequest
}

export interface RunningJob extends WaitingJob {
  slot: Slot
  /** How often the draft layers have been right in this answer. Set once it is decoding. */
  acceptance?: LayerAcceptance
  /** The sampled token that has yet to be evaluated. Unset during prefill. */
  nextToken?: number
}
