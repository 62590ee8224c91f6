import type { IndexedText } from "./indexed-text.js"
import { GAP } from "./outline.js"

/**
 * Where a lead was found. A `copy` is in ordinary text. An `outline` is in the markup and JSON keys that a grammar will
 * require. A `resumed` lead continues a copy after a word that the answer has replaced.
 */
export type LeadKind = "copy" | "outline" | "resumed"

/** A place in some text that the answer may be copying. */
export interface Lead {
  kind: LeadKind
  text: IndexedText
  /** The position in `text` of the answer's predicted next character. */
  at: number
  /** How many characters before `at` match the end of the answer. */
  agreed: number
  /** That match's length in tokens. The part from before the lead was found is estimated. */
  run: number
}

export interface Voter {
  lead: Lead
  weight: number
}

/** A place in the winner's text where other leads predict something else, and the winner's share of the votes there. */
export interface Fork {
  at: number
  share: number
}

/** Leads are compared this many characters ahead. */
const VOTED_LENGTH = 200
const GAP_CODE = GAP.charCodeAt(0)

/** The character that a lead predicts `offset` characters ahead, or 0 at a gap or the end of its text. */
export function codeAhead({ text, at }: Lead, offset: number): number {
  const code = text.codes[at + offset] ?? 0
  return code === GAP_CODE ? 0 : code
}

/** The character with the most weight, and its share. It is 0 if all the leads have ended. */
function countVotes(voters: Voter[], offset: number): { code: number; share: number } {
  const weights = new Map<number, number>()
  let [winner, most, total] = [0, 0, 0]
  for (const { lead, weight } of voters) {
    const code = codeAhead(lead, offset)
    if (code === 0) continue
    const sum = (weights.get(code) ?? 0) + weight
    weights.set(code, sum)
    total += weight
    if (sum > most) [winner, most] = [code, sum]
  }
  return { code: winner, share: most / total }
}

function areUnanimous(voters: Voter[], offset: number): boolean {
  const first = voters[0] ? codeAhead(voters[0].lead, offset) : 0
  return first !== 0 && voters.every(({ lead }) => codeAhead(lead, offset) === first)
}

/**
 * Compares the leads' predictions character by character, and wherever they differ keeps the side with the most weight.
 * Of the leads that remain, the winner is `current` if it is among them, and otherwise the heaviest.
 */
export function vote(voters: Voter[], current: Lead | undefined): { lead?: Lead; forks: Fork[] } {
  const forks: Fork[] = []
  let left = voters
  for (let offset = 0; left.length > 1 && offset < VOTED_LENGTH; offset++) {
    if (areUnanimous(left, offset)) continue
    const { code, share } = countVotes(left, offset)
    if (code === 0) break
    left = left.filter(({ lead }) => codeAhead(lead, offset) === code)
    forks.push({ at: offset, share })
  }
  if (left.length === 0) return { forks }
  const { lead } =
    left.find((voter) => voter.lead === current) ??
    left.reduce((best, voter) => (voter.weight > best.weight ? voter : best))
  return { lead, forks: forks.map(({ at, share }) => ({ at: lead.at + at, share })) }
}
