import type { BatchEntry, Runner } from "../runner.js"
import type { Logits } from "../sampling/logits.js"
import type { DecodePass, DecodePlanner } from "./decode-planner.js"
import type { RunningJob } from "./job.js"
import { Rollback } from "./rollback.js"

/** What a pass has done for one job. */
export interface Outcome {
  running: RunningJob
  /** How many tokens of its draft were right. */
  accepted: number
  ended: boolean
  /**
   * Set if undoing the draft also removed accepted tokens from the slot. It holds all that the slot should have, for a
   * prefill to restore.
   */
  lostTokens?: number[]
  error?: unknown
}

/**
 * Samples a job's rows in order, for as long as each token is the drafted one. Every token is sampled from the
 * logits that it would have had without the draft, by the same sampler, so the draft cannot change the answer.
 */
export function sampleRows(running: RunningJob, rows: readonly Logits[], draft: readonly number[]): Outcome {
  let accepted = 0
  try {
    for (const row of rows) {
      running.nextToken = running.job.sample(row)
      if (running.nextToken === undefined) return { running, accepted, ended: true }
      if (running.nextToken !== draft[accepted]) break
      accepted++
    }
    return { running, accepted, ended: false }
  } catch (error) {
    return { running, accepted, ended: true, error }
  }
}

function entryOf(
  { running: { slot, nextToken = 0 }, draft }: DecodePass["parts"][number],
  length: number,
): BatchEntry {
  const tokens = [nextToken, ...(draft?.tokens ?? [])]
  while (tokens.length <= length) tokens.push(nextToken)
  return { sequenceId: slot.id, position: slot.position, tokens, outputs: tokens.length }
}

/** Evaluates a pass, samples its rows, and removes the rejected draft tokens. */
export async function runDecodePass(
  runner: Runner,
  planner: DecodePlanner,
  pass: DecodePass,
  whileGpuWorks?: () => Promise<void>,
): Promise<Outcome[]> {
  const batch = pass.parts.map((part) => entryOf(part, pass.length))
  const rollbacks: Rollback[] = []
  try {
    const began = performance.now()
    for (const { running } of pass.parts)
      rollbacks.push(await Rollback.prepare(runner, running.slot, pass.length))
    const rows = await runner.decode(batch, whileGpuWorks)
    planner.recordPass(pass, performance.now() - began)
    const replays: (() => Promise<void>)[] = []
    const outcomes = pass.parts.map(({ running, draft }, at) => {
      const { tokens } = batch[at] as BatchEntry
      const rollback = rollbacks[at] as Rollback
      const start = running.slot.tokens.length
      running.slot.append(tokens)
      const outcome = sampleRows(running, rows[at] ?? [], draft?.tokens ?? [])
      if (draft) planner.recordDraft(running, draft, outcome.accepted)
      const length = start + 1 + outcome.accepted
      if (!rollback.takeBack(length))
        replays.push(async () => {
          const kept = running.slot.tokens.slice(0, length)
          await rollback.replay(length)
          if (running.slot.tokens.length < length) outcome.lostTokens = kept
        })
      return outcome
    })
    for (const replay of replays) await replay()
    return outcomes
  } finally {
    for (const rollback of rollbacks) rollback.dispose()
  }
}
