import { distance } from "fastest-levenshtein"

/** The known name that is closest to a wrong one, if it is close enough to be what was meant. */
export function nearestName(wrong: string, known: Iterable<string>): string | undefined {
  let nearest: string | undefined
  let limit = Math.max(2, Math.floor(wrong.length / 3))
  for (const name of known) {
    const edits = distance(wrong.toLowerCase(), name.toLowerCase())
    if (edits > limit || edits >= name.length) continue
    nearest = name
    limit = edits - 1
  }
  return nearest
}

/** A question to put before a list of names, or nothing. */
export function didYouMean(wrong: string, known: Iterable<string>): string {
  const nearest = nearestName(wrong, known)
  return nearest === undefined ? "" : `Did you mean "${nearest}"? `
}
