import { CODING_CONTEXT } from "../../defaults.js"

export interface Fit {
  contextSize: number
  sequences: number
}

export interface FitLimits {
  trainedContext: number
  /** What the configuration fixes. */
  contextSize?: number
  sequences?: number
  /** The sequence count of the last run. Cached states load only under the same one. */
  rememberedSequences?: number
}

/** What most coding agents need to work at all. */
export const AGENT_CONTEXT = 32_768
const SMALLEST_CONTEXT = 2048
const LARGEST_CONTEXT = 131_072
const SEQUENCES = 4

/**
 * Spends the memory that the layers have left: on a context that every agent can use, then on sequences,
 * each of which costs a whole context, and what remains on a longer context.
 */
export async function fitContext(limits: FitLimits, fits: (fit: Fit) => Promise<boolean>): Promise<Fit> {
  const { trainedContext, rememberedSequences = SEQUENCES } = limits
  const fit = {
    contextSize: limits.contextSize ?? Math.min(trainedContext, CODING_CONTEXT),
    sequences: limits.sequences ?? 1,
  }
  while (!limits.contextSize && fit.contextSize > SMALLEST_CONTEXT && !(await fits(fit))) {
    fit.contextSize = Math.max(SMALLEST_CONTEXT, Math.floor((fit.contextSize * 0.75) / 256) * 256)
  }
  const mostSequences = limits.sequences ?? Math.min(SEQUENCES, rememberedSequences)
  while (fit.sequences < mostSequences && (await fits({ ...fit, sequences: fit.sequences + 1 })))
    fit.sequences++
  const longest = limits.contextSize ?? Math.min(trainedContext, LARGEST_CONTEXT)
  while (fit.contextSize < longest) {
    const contextSize = Math.min(longest, fit.contextSize + AGENT_CONTEXT)
    if (!(await fits({ ...fit, contextSize }))) break
    fit.contextSize = contextSize
  }
  return fit
}
