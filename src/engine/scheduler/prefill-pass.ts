import type { PrefixCache } from "../cache/prefix-cache.js"
import type { BatchEntry } from "../runner.js"
import type { Logits } from "../sampling/logits.js"
import { type Outcome, sampleRows } from "./decode-pass.js"
import type { RunningJob } from "./job.js"
import type { PrefillChunk } from "./plan-prefill.js"

export function prefillEntry({ running: { request, slot }, length }: PrefillChunk): BatchEntry {
  const start = slot.tokens.length
  const tokens = request.prompt.slice(start, start + length)
  const endsPrompt = start + length === request.prompt.length
  return { sequenceId: slot.id, position: slot.position, tokens, outputs: endsPrompt ? 1 : 0 }
}

/** Checkpoints or saves a job's state if its prefill has reached one of the prompt's boundaries. */
async function keepAtBoundary({ job, request, slot }: RunningJob, cache: PrefixCache): Promise<void> {
  const boundary = job.boundaries.get(slot.tokens.length)
  if (boundary) await slot.checkpoint({ important: boundary === "system" || boundary === "turn" })
  if (boundary === "system") await cache.saveSystemPrompt(slot, request)
}

/**
 * Records an evaluated prefill pass in the slots. A job that has reached the end of its prompt samples its first token.
 */
export async function finishPrefillPass(
  chunks: readonly PrefillChunk[],
  batch: readonly BatchEntry[],
  rows: readonly Logits[][],
  cache: PrefixCache,
): Promise<Outcome[]> {
  const outcomes: Outcome[] = []
  const unfinished: RunningJob[] = []
  for (const [at, { running }] of chunks.entries()) {
    const { tokens, outputs } = batch[at] as BatchEntry
    running.slot.append(tokens)
    if (outputs > 0) outcomes.push(sampleRows(running, rows[at] ?? [], []))
    else unfinished.push(running)
  }
  for (const running of unfinished) await keepAtBoundary(running, cache)
  return outcomes
}
