import { Candidates } from "./candidates.js"

/** The usual top-k is 20 to 64, and penalties and a grammar may rule out some more. */
export const SHORTLIST_SIZE = 96

/**
 * A token whose probability is below this fraction of the best one's is left out of draws and sums. Adding it would not
 * change a 32-bit float, and in a large vocabulary most of the time would go on such tokens.
 */
export const NEGLIGIBLE = 2 ** -25

/** The logits that follow one token of the last batch. They are valid until the next batch. */
export interface Logits {
  /** The `SHORTLIST_SIZE` likeliest tokens. The caller may change the result. */
  shortlist(): Candidates
  /** Every token's logit, which must not be changed. Valid until `all` is called on another row. */
  all(): Float32Array
}

/** A row that is in the main memory. */
export function hostLogits(row: Float32Array): Logits {
  return { shortlist: () => Candidates.top(row, SHORTLIST_SIZE), all: () => row }
}
