import { escapeChar, literal, oneOf } from "./syntax.js"

/** Ranges of code points. */
export type CharSet = [first: number, last: number][]

const LAST = 0x10ffff
const SURROGATES: CharSet = [[0xd800, 0xdfff]]
/** What JSON must escape. */
const ESCAPED: CharSet = [
  [0, 0x1f],
  [0x22, 0x22],
  [0x5c, 0x5c],
]

export const ANY_CHAR: CharSet = [[0, LAST]]

export function setOf(chars: string): CharSet {
  return [...chars].map((char) => [char.codePointAt(0) ?? 0, char.codePointAt(0) ?? 0])
}

export function complement(set: CharSet): CharSet {
  const gaps: CharSet = []
  let next = 0
  for (const [first, last] of set.toSorted((a, b) => a[0] - b[0])) {
    if (first > next) gaps.push([next, first - 1])
    next = Math.max(next, last + 1)
  }
  return next <= LAST ? [...gaps, [next, LAST]] : gaps
}

export function includesCode(set: CharSet, code: number): boolean {
  return set.some(([first, last]) => first <= code && code <= last)
}

export function includesChar(set: CharSet, char: string): boolean {
  return includesCode(set, char.codePointAt(0) ?? 0)
}

function classOf(set: CharSet, without: CharSet): string[] {
  const ranges = complement([...complement(set), ...without, ...SURROGATES])
  const members = ranges.map(
    ([first, last]) => escapeChar(first) + (last > first ? `-${escapeChar(last)}` : ""),
  )
  return members.length > 0 ? [`[${members.join("")}]`] : []
}

/** GBNF for one character of the set as it stands in raw text, or `undefined` for an empty set. */
export function rawChar(set: CharSet): string | undefined {
  return classOf(set, [[0, 0]])[0]
}

/** GBNF for one character of the set inside a JSON string, or `undefined` for an empty set. */
export function jsonChar(set: CharSet): string | undefined {
  const escapes = [...'"\\\n\r\t\b\f']
    .filter((char) => includesChar(set, char))
    .map((char) => literal(JSON.stringify(char).slice(1, -1)))
  const forms = [...classOf(set, ESCAPED), ...escapes]
  return forms.length > 0 ? oneOf(forms) : undefined
}
