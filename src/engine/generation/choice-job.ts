import { type Assignment, MIN_SAVED_TOKENS, type SlotRequest } from "../cache/prefix-cache.js"
import type { Drafter } from "../drafting/drafter.js"
import { moveBeforeNote, type PromptBoundary } from "../prompt/boundaries.js"
import { runawayError } from "../runaway.js"
import type { Logits } from "../sampling/logits.js"
import type { Job } from "../scheduler/job.js"
import type { Completion, CompletionPlan } from "./completion.js"
import type { WrittenToken } from "./written-tokens.js"

/** Sampling blocks every other job, so a job fails once `count` of its tokens have each taken over `ms`. */
const SLOW_TOKENS = { ms: 1000, count: 3 }

/** What a job needs from the request that it is part of. */
export interface JobParent {
  readonly cancelled: boolean
  /** Whose prefix cache it uses. */
  readonly owner: string
  /** Whether prefill pauses at every prompt boundary, or only at the end of the system prompt. */
  readonly needsCheckpoints: boolean
  createCompletion(): Completion
  watchToken?(): () => void
  onStart(assignment: Assignment): void
  onToken(token: WrittenToken): void
  onDraft(drafted: number, accepted: number): void
  onEnd(completion: Completion | undefined, error: unknown): void
}

/** The scheduler's job for one choice of a request. */
export class ChoiceJob implements Job {
  readonly request: SlotRequest
  readonly boundaries: Map<number, PromptBoundary>
  readonly urgent: boolean
  readonly tiles: Job["tiles"]
  /** Made when the job starts, since a sampler takes memory and a request may queue many choices. */
  #completion?: Completion
  #slowTokens = 0

  /** `written` holds this choice's tokens so far, if it is resumed after the model's process died. */
  constructor(
    plan: CompletionPlan,
    private readonly parent: JobParent,
    written?: readonly WrittenToken[],
  ) {
    const { prompt, settings } = plan
    const { cachePrompt = true, cacheReuse = 0, slot = -1 } = settings
    this.request = {
      prompt: written ? [...prompt.tokens, ...written.map(({ id }) => id)] : prompt.tokens,
      owner: parent.owner,
      reuse: cachePrompt,
      // A shifted run could start or end inside an image.
      minShiftedChunk: cacheReuse > 0 && !prompt.tiles ? cacheReuse : undefined,
      slotId: slot >= 0 ? slot : undefined,
    }
    const boundaries = prompt.boundaries.filter(
      ([at, kind]) => parent.needsCheckpoints || (kind === "system" && at >= MIN_SAVED_TOKENS),
    )
    this.boundaries = new Map(cachePrompt ? boundaries : [])
    this.tiles = prompt.tiles
    this.urgent = prompt.infill ?? false
    if (!written) return
    this.#completion = parent.createCompletion()
    for (const token of written) this.#completion.replay(token)
  }

  get cancelled(): boolean {
    // A choice that an earlier process had finished has nothing left to compute.
    return this.parent.cancelled || this.#completion?.ended === true
  }

  get drafter(): Drafter | undefined {
    return this.#completion?.drafter
  }

  start(assignment: Assignment): void {
    const { at: divergedAt, earlierLength } = assignment.divergence ?? {}
    if (divergedAt && earlierLength)
      moveBeforeNote(this.boundaries, { length: this.request.prompt.length, divergedAt, earlierLength })
    this.parent.onStart(assignment)
    this.#completion ??= this.parent.createCompletion()
  }

  sample(row: Logits): number | undefined {
    const completion = this.#completion as Completion
    const began = performance.now()
    const done = this.parent.watchToken?.()
    let token: WrittenToken | undefined
    try {
      token = completion.sample(row)
    } finally {
      done?.()
    }
    if (performance.now() - began > SLOW_TOKENS.ms && ++this.#slowTokens >= SLOW_TOKENS.count)
      throw runawayError()
    if (token) this.parent.onToken(token)
    return completion.ended ? undefined : token?.id
  }

  guess(row: Logits, ahead: number): number {
    return (this.#completion as Completion).guess(row, ahead)
  }

  get tokensLeft(): number {
    return (this.#completion as Completion).tokensLeft
  }

  countDraft(drafted: number, accepted: number): void {
    this.parent.onDraft(drafted, accepted)
  }

  end(error?: unknown): void {
    this.#completion?.dispose()
    this.parent.onEnd(this.#completion, error)
  }
}
