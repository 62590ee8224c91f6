import type { Usage } from "../adapters/internal/response.js"

/** Dollars for a million tokens. A cache's reads and writes cost as much as other input, unless they have a rate. */
export interface Rates {
  input: number
  cached_input?: number
  cache_write?: number
  output: number
}

export interface Price extends Rates {
  /** The rates for the whole of a request whose prompt has more than `above` tokens. */
  long?: Rates & { above: number }
}

export interface Cost {
  dollars: number
  /** How much more the request would have cost without a cache. It is negative if it paid to write one. */
  saved: number
}

/** What a model on the user's own machine costs, unless it is given a price. */
export const FREE: Price = { input: 0, output: 0 }

const MILLION = 1e6
const DECIMALS = 10

/** Removes the noise that sums of binary fractions collect. */
export function roundDollars(dollars: number): number {
  return Math.round(dollars * 10 ** DECIMALS) / 10 ** DECIMALS
}

/** A plain decimal, which `String` does not give for a small amount. */
export function asDecimal(dollars: number): string {
  return dollars.toFixed(DECIMALS).replace(/\.?0+$/, "")
}

/** For people: cents, or two significant digits of less than that. */
export function formatDollars(dollars: number): string {
  const size = Math.abs(dollars)
  const digits = size === 0 || size >= 0.1 ? size.toFixed(2) : asDecimal(Number(size.toPrecision(2)))
  return `${dollars < 0 ? "-" : ""}$${digits}`
}

function ratesFor(price: Price, inputTokens: number): Required<Rates> {
  const rates = price.long && inputTokens > price.long.above ? price.long : price
  const { input, cached_input = input, cache_write = input, output } = rates
  return { input, cached_input, cache_write, output }
}

export function costAt(price: Price, usage: Usage): Cost {
  const { inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 } = usage
  const rates = ratesFor(price, inputTokens)
  // Some providers report more cached tokens than the prompt has.
  const read = Math.min(cacheReadTokens, inputTokens)
  const written = Math.min(cacheWriteTokens, inputTokens - read)
  const uncached = inputTokens * rates.input + outputTokens * rates.output
  const saved = read * (rates.input - rates.cached_input) + written * (rates.input - rates.cache_write)
  return { dollars: roundDollars((uncached - saved) / MILLION), saved: roundDollars(saved / MILLION) }
}

/** The most that these tokens can cost, which is when the whole prompt is written to the cache. */
export function mostAt(price: Price, inputTokens: number, outputTokens: number): number {
  const { input, cache_write, output } = ratesFor(price, inputTokens)
  return (inputTokens * Math.max(input, cache_write) + outputTokens * output) / MILLION
}
