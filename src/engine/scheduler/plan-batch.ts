import { chooseDrafts, type DraftLimits, MAX_DRAFT } from "../drafting/choose-drafts.js"
import type { StepCosts, StepShape } from "../drafting/step-costs.js"
import type { RunningJob } from "./job.js"

/** On a CPU, llama.cpp's fast attention kernel needs a batch of this many tokens. */
export const MIN_CHUNK = 64

/**
 * How long a step with prefill should take, alone and while other jobs are decoding. A long step delays those
 * jobs and any cancellation, but the smallest chunks are evaluated about a tenth more slowly.
 */
const STEP_MS = { alone: 1000, whileDecoding: 150 }

/** A passing load can make a way of stepping seem this much slower than it is, so such a way is measured again. */
const CLOSE_COSTS = 1.4

/** The tokens that one job evaluates in a step. */
export interface BatchPart {
  running: RunningJob
  tokens: readonly number[]
  /** How many of them, at the end, are a draft. */
  drafted?: number
}

export interface BatchLimits {
  batchSize: number
  /** The measured speed of prefill, or 0 before the first measurement. */
  tokensPerMs: number
}

function promptTokensLeft({ job, slot }: RunningJob): number {
  return job.request.prompt.length - slot.tokens.length
}

/** How many tokens a job can prefill before its next boundary, or else the end of its prompt. */
function tokensUntilPause(running: RunningJob): number {
  const from = running.slot.tokens.length
  const distances = [...running.job.boundaries.keys()].filter((at) => at > from).map((at) => at - from)
  return Math.min(promptTokensLeft(running), ...distances)
}

/** Urgent prompts come first, and then the shortest. Only the first prompt may be cut short of its next pause. */
function planPrefill(
  prefilling: readonly RunningJob[],
  room: number,
  targetTokens: number,
): Map<RunningJob, readonly number[]> {
  let budget = Math.min(room, Math.max(1, Math.round(targetTokens / MIN_CHUNK)) * MIN_CHUNK)
  const chunks = new Map<RunningJob, readonly number[]>()
  const inOrder = prefilling.toSorted(
    (a, b) => Number(b.job.urgent) - Number(a.job.urgent) || promptTokensLeft(a) - promptTokensLeft(b),
  )
  for (const running of inOrder) {
    const isFirst = chunks.size === 0
    const wanted = tokensUntilPause(running)
    // The first may overrun the budget, since a remainder below MIN_CHUNK would be slow in a step of its own.
    const length = Math.min(wanted, isFirst && wanted < budget + MIN_CHUNK ? room : budget)
    if (length <= 0 || (!isFirst && length < wanted)) break
    const from = running.slot.tokens.length
    chunks.set(running, running.job.request.prompt.slice(from, from + length))
    budget -= length
  }
  return chunks
}

/** One token for each job that is decoding, and as much prefill as the step has time for, in the jobs' order. */
export function planBatch(jobs: readonly RunningJob[], { batchSize, tokensPerMs }: BatchLimits): BatchPart[] {
  const prefilling = jobs.filter(({ nextToken }) => nextToken === undefined)
  const decoding = jobs.length - prefilling.length
  const stepMs = decoding > 0 ? STEP_MS.whileDecoding : STEP_MS.alone
  const chunks = planPrefill(prefilling, batchSize - decoding, tokensPerMs * stepMs)
  return jobs.flatMap((running) => {
    const tokens = running.nextToken === undefined ? chunks.get(running) : [running.nextToken]
    return tokens ? [{ running, tokens }] : []
  })
}

/**
 * Whether jobs that are all decoding should step one at a time. On some processors a step of two tokens takes
 * longer than two steps of one. It is also true until single steps have been measured.
 */
export function takesTurns(jobs: number, costs: StepCosts): boolean {
  if (jobs < 2 || !costs.hasBaseline(jobs)) return false
  if (!costs.hasBaseline(1)) return true
  const [apart, together] = [jobs * costs.typical(1), costs.typical(jobs)]
  const isClose = Math.max(apart, together) < CLOSE_COSTS * Math.min(apart, together)
  const isQuickerApart = apart < together
  const retriesSlower = isClose && !costs.isFresh(isQuickerApart ? jobs : 1)
  return retriesSlower ? !isQuickerApart : isQuickerApart
}

/** Adds drafts to a batch in which every job is decoding, where they promise more speed. */
export function withDrafts(batch: BatchPart[], costs: StepCosts, limits: DraftLimits): BatchPart[] {
  const chances = batch.map(({ running }) => running.job.drafter?.chances(MAX_DRAFT) ?? [])
  if (chances.every((list) => list.length === 0)) return batch
  const lengths = chooseDrafts(chances, costs, limits)
  return batch.map(({ running, tokens }, at) => {
    const draft = lengths[at] ? (running.job.drafter?.draft(lengths[at]) ?? []) : []
    return { running, tokens: [...tokens, ...draft], drafted: draft.length }
  })
}

export function shapeOf(batch: readonly BatchPart[]): StepShape {
  const lengths = batch.flatMap(({ drafted }) => drafted || [])
  return { jobs: batch.length, drafting: lengths.length, length: Math.max(0, ...lengths) }
}
