import type { ImageTile, Runner } from "../runner.js"
import type { RunningJob } from "./job.js"

/** On a CPU, llama.cpp's fast attention kernel needs a batch of this many tokens. */
export const MIN_CHUNK = 64

/**
 * The target time of a step's prefill, alone and while other jobs are decoding. A long chunk delays those jobs and any
 * cancellation. But short chunks are slower per token: slightly on a CPU, and much on a GPU.
 */
const STEP_MS = { alone: 1000, whileDecoding: { cpu: 150, gpu: 400 } }

/** The next `length` tokens of a job's prompt. */
export interface PrefillChunk {
  running: RunningJob
  length: number
  /** Set if they are a tile of an image. Such a chunk is the only one of its step. */
  tile?: ImageTile
}

export function promptTokensLeft({ request, slot, nextToken }: RunningJob): number {
  return nextToken === undefined ? request.prompt.length - slot.tokens.length : 0
}

/** How many tokens a job can prefill before its next boundary or tile, or else the end of its prompt. */
function tokensUntilPause(running: RunningJob): number {
  const from = running.slot.tokens.length
  const { boundaries, tiles } = running.job
  const distances = [...boundaries.keys(), ...(tiles?.keys() ?? [])]
    .filter((at) => at > from)
    .map((at) => at - from)
  return Math.min(promptTokensLeft(running), ...distances)
}

/**
 * How many tokens each job prefills in the next step. Urgent prompts come first, and then the shortest. Only the
 * first may be cut short of its next pause. `tokensPerMs` is the measured speed, or 0 before the first measurement.
 */
export function planPrefill(
  jobs: readonly RunningJob[],
  { batchSize, onCpu }: Runner,
  tokensPerMs: number,
): PrefillChunk[] {
  const inOrder = jobs
    .filter(({ nextToken }) => nextToken === undefined)
    .sort((a, b) => Number(b.job.urgent) - Number(a.job.urgent) || promptTokensLeft(a) - promptTokensLeft(b))
  const stepMs = inOrder.length < jobs.length ? STEP_MS.whileDecoding[onCpu ? "cpu" : "gpu"] : STEP_MS.alone
  let budget = Math.min(batchSize, Math.max(1, Math.round((tokensPerMs * stepMs) / MIN_CHUNK)) * MIN_CHUNK)
  const chunks: PrefillChunk[] = []
  for (const running of inOrder) {
    const isFirst = chunks.length === 0
    const tile = running.job.tiles?.get(running.slot.tokens.length)
    if (tile) return isFirst ? [{ running, length: tile.length, tile }] : chunks
    const wanted = tokensUntilPause(running)
    // The first may overrun the budget, since a remainder below MIN_CHUNK would be slow in a step of its own.
    const length = Math.min(wanted, isFirst && wanted < budget + MIN_CHUNK ? batchSize : budget)
    if (length <= 0 || (!isFirst && length < wanted)) break
    chunks.push({ running, length })
    budget -= length
  }
  return chunks
}

/** Short chunks are slow per token, so they share a pass. On a hybrid model, only chunks of equal length can. */
export function groupIntoPasses(chunks: readonly PrefillChunk[], { memory }: Runner): PrefillChunk[][] {
  const passes = new Map<number, PrefillChunk[]>()
  for (const chunk of chunks.toSorted((a, b) => a.running.slot.id - b.running.slot.id)) {
    const key = memory.kind === "recurrent" ? chunk.length : 0
    passes.set(key, [...(passes.get(key) ?? []), chunk])
  }
  return [...passes.values()]
}
