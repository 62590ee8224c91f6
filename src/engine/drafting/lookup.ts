import type { IndexedText } from "./indexed-text.js"
import { GAP } from "./outline.js"

/**
 * How a lead came about. A search finds a `copy` in ordinary text, and an `outline` in the markup and the keys that
 * a grammar will require. A `resumed` lead goes on after a word that the answer has replaced.
 */
export type LeadKind = "copy" | "outline" | "resumed"

/** A place in some text that the answer may be copying. */
export interface Lead {
  kind: LeadKind
  text: IndexedText
  /** Where the answer would go on. */
  at: number
  /** How many characters before that agree with the end of the answer. */
  agreed: number
  /** The same in tokens. For what agreed before the lead was found, that is an estimate. */
  run: number
}

export interface Voter {
  lead: Lead
  weight: number
}

/** A place in the winner's text where other leads go another way, and the share of the weight that stays with it. */
export interface Fork {
  at: number
  share: number
}

/** Leads are compared this many characters ahead. */
const VOTED_LENGTH = 200
const GAP_CODE = GAP.charCodeAt(0)

/** The character that a lead has so far ahead, or 0 where it has none to offer. */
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
 * Reads all the leads ahead together, and wherever they differ keeps those with the most weight. Of the leads that
 * are left, the winner is `current` if it is among them, and else the heaviest.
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
