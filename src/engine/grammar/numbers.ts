import { oneOf } from "./syntax.js"

export interface NumberBounds {
  minimum?: number
  maximum?: number
  exclusiveMinimum?: number
  exclusiveMaximum?: number
}

/** The lowest and highest digit at each position. */
type Digits = [low: number, high: number][]

/** A double holds numbers of up to this many digits exactly. */
const PRECISION = 15

/** Digit patterns that together match the numbers from `low` to `high`, which are of one length. */
function span(low: string, high: string): Digits[] {
  if (low === "") return [[]]
  const [first, last, rest] = [Number(low[0]), Number(high[0]), low.length - 1]
  const prefixed = (digit: number, tails: Digits[]): Digits[] =>
    tails.map((tail) => [[digit, digit], ...tail])
  if (first === last) return prefixed(first, span(low.slice(1), high.slice(1)))
  const [zeros, nines] = ["0".repeat(rest), "9".repeat(rest)]
  const [from, to] = [low.slice(1) === zeros ? first : first + 1, high.slice(1) === nines ? last : last - 1]
  const middle: Digits = [[from, to], ...Array.from({ length: rest }, (): Digits[number] => [0, 9])]
  return [
    ...(from > first ? prefixed(first, span(low.slice(1), nines)) : []),
    ...(from <= to ? [middle] : []),
    ...(to < last ? prefixed(last, span(zeros, high.slice(1))) : []),
  ]
}

/** The last `decimals` digits go after the point, and trailing zeros among them are optional. */
function writeDigits(digits: Digits, decimals: number): string {
  const classes = digits.map(([low, high]) => `[${low}-${high}]`)
  const point = digits.length - decimals
  let fraction = ""
  for (let at = digits.length - 1; at >= point; at--) {
    const piece = `${at === point ? '"." ' : ""}${classes[at]} ${fraction}`
    fraction = digits.slice(at).every(([low]) => low === 0) ? `(${piece})?` : piece
  }
  return `${classes.slice(0, point).join(" ")} ${fraction}`
}

function magnitudes(low: number, high: number, decimals: number): string[] {
  const patterns: string[] = []
  for (let length = decimals + 1; length <= PRECISION; length++) {
    const [from, to] = [
      Math.max(low, length > decimals + 1 ? 10 ** (length - 1) : 0),
      Math.min(high, 10 ** length - 1),
    ]
    if (from > to) continue
    const pad = (value: number): string => String(value).padStart(length, "0")
    patterns.push(...span(pad(from), pad(to)).map((digits) => writeDigits(digits, decimals)))
  }
  return patterns
}

/** GBNF for the numbers within bounds, in fixed point. `undefined` if six decimals can express none. */
export function numbersWithin(bounds: NumberBounds, integer: boolean): string | undefined {
  const decimals = integer ? 0 : 6
  // Rounded first, so that a bound of 0.1 is 100,000 steps exactly.
  const steps = (bound: number): number => Number((bound * 10 ** decimals).toPrecision(PRECISION))
  const {
    minimum = -Infinity,
    maximum = Infinity,
    exclusiveMinimum = -Infinity,
    exclusiveMaximum = Infinity,
  } = bounds
  const low = Math.max(Math.ceil(steps(minimum)), Math.floor(steps(exclusiveMinimum)) + 1)
  const high = Math.min(Math.floor(steps(maximum)), Math.ceil(steps(exclusiveMaximum)) - 1)
  const patterns = [
    ...magnitudes(Math.max(low, 0), high, decimals),
    ...magnitudes(Math.max(-high, 1), -low, decimals).map((pattern) => `"-" ${pattern}`),
  ]
  return patterns.length > 0 ? oneOf(patterns) : undefined
}
