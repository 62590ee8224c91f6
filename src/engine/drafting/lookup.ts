/** A place in some text that the answer may be copying. */
export interface Lead {
  source: Source
  text: string
  /** Where the answer would go on. */
  at: number
  /** How many characters before that agree with the end of the answer. */
  agreed: number
}

/** `outline` is the markup and the keys that a grammar will require. The others are ordinary text. */
export type Source = "copy" | "outline"

/** The lengths of the answer's end that are searched for, longest first. */
const KEY_LENGTHS: Record<Source, number[]> = { copy: [48, 16, 6], outline: [12, 3] }
/** These bound a search in text that repeats itself. */
const MAX_CANDIDATES = 32
const MAX_COMPARED = 256

function agreedBefore(text: string, at: number, answer: string): number {
  const most = Math.min(at, answer.length, MAX_COMPARED)
  let length = 0
  while (length < most && text[at - 1 - length] === answer[answer.length - 1 - length]) length++
  return length
}

/** The place in `text` that agrees with most of the answer's end, and the last of several such. */
export function findLead(source: Source, text: string, answer: string): Lead | undefined {
  let best: Lead | undefined
  for (const length of KEY_LENGTHS[source]) {
    if (best || answer.length < length) continue
    const key = answer.slice(-length)
    let start = text.indexOf(key)
    for (let count = 0; count < MAX_CANDIDATES && start >= 0 && start + length < text.length; count++) {
      const at = start + length
      const agreed = agreedBefore(text, at, answer)
      if (agreed >= (best?.agreed ?? 0)) best = { source, text, at, agreed }
      start = text.indexOf(key, start + 1)
    }
  }
  return best
}
