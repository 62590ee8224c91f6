import type { CacheUse } from "../../telemetry/events.js"
import type { PromptChange } from "../api.js"
import type { Secrets } from "../secrets.js"

/** In characters, on each side of the place. */
const EXCERPT = 240
/** The start of a word, or the first half of a surrogate pair. */
const UNFINISHED_WORD = /[\p{L}\p{M}\p{N}]*\p{Cs}?$/u
const LONGEST_WORD = 30

/** Two texts that differ, and where in the request they are. */
export type Difference = NonNullable<CacheUse["divergence"]>

export function sharedLength(a: string, b: string): number {
  if (a === b) return a.length
  let length = 0
  while (length < a.length && a[length] === b[length]) length++
  return length
}

/** The old and the new word in their context. Keys are hidden before the excerpts are cut, so that no cut can split one. */
export function excerptChange({ path, earlier, later }: Difference, secrets: Secrets): PromptChange {
  const shared = sharedLength(earlier, later)
  const [word = ""] = UNFINISHED_WORD.exec(later.slice(Math.max(0, shared - LONGEST_WORD), shared)) ?? []
  const at = secrets.safeCut(later, shared - word.length)
  const rest = (text: string): string => secrets.hide(text.slice(at)).slice(0, EXCERPT).toWellFormed()
  return {
    path,
    before: secrets.hide(later.slice(0, at)).slice(-EXCERPT).toWellFormed(),
    was: rest(earlier),
    now: rest(later),
  }
}
