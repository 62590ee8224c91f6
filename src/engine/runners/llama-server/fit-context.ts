import { AGENT_CONTEXT, CODING_CONTEXT } from "../../context-sizes.js"

export interface ContextShape {
  contextSize: number
  sequences: number
}

export interface FitLimits {
  trainedContext: number
  /** These two are set where the configuration gives them, and are then kept. */
  contextSize?: number
  sequences?: number
  /** The sequence count of the last run. Cached states load only under the same one. */
  rememberedSequences?: number
}

const SMALLEST_CONTEXT = 2048
const LARGEST_CONTEXT = 131_072
const MAX_SEQUENCES = 4

/**
 * Shares out the memory that the weights have left. It goes first to a context that suits any coding agent,
 * then to more sequences, each of which costs a whole context, and last to a longer context.
 */
export async function fitContext(
  limits: FitLimits,
  fits: (shape: ContextShape) => Promise<boolean>,
): Promise<ContextShape> {
  const { trainedContext, rememberedSequences = MAX_SEQUENCES } = limits
  const shape = {
    contextSize: limits.contextSize ?? Math.min(trainedContext, CODING_CONTEXT),
    sequences: limits.sequences ?? 1,
  }
  while (!limits.contextSize && shape.contextSize > SMALLEST_CONTEXT && !(await fits(shape))) {
    shape.contextSize = Math.max(SMALLEST_CONTEXT, Math.floor((shape.contextSize * 0.75) / 256) * 256)
  }
  const mostSequences = limits.sequences ?? Math.min(MAX_SEQUENCES, rememberedSequences)
  while (shape.sequences < mostSequences && (await fits({ ...shape, sequences: shape.sequences + 1 })))
    shape.sequences++
  const longest = limits.contextSize ?? Math.min(trainedContext, LARGEST_CONTEXT)
  while (shape.contextSize < longest) {
    const contextSize = Math.min(longest, shape.contextSize + AGENT_CONTEXT)
    if (!(await fits({ ...shape, contextSize }))) break
    shape.contextSize = contextSize
  }
  return shape
}
