import { EFFORTS, type Effort } from "../../adapters/internal/request.js"
import type { Quirks } from "../../adapters/transform/quirks.js"
import type { ModelFacts } from "../../src/catalog/facts.js"
import type { Price, Rates } from "../../src/price.js"
import type { LiteModel, PiModel, PiRates } from "./sources.js"

/** One model, as each source has it. At least one does. */
export interface Entry {
  pi?: PiModel
  lite?: LiteModel
}

function piRates({ input, output, cacheRead, cacheWrite }: PiRates): Rates {
  // Google's "write" price is for an hour of storage, and is not a price for input.
  return {
    input,
    output,
    cached_input: cacheRead || undefined,
    cache_write: cacheWrite > input ? cacheWrite : undefined,
  }
}

function liteRates(lite: LiteModel, suffix: string): Rates | undefined {
  const rate = (name: string): number | undefined => {
    const perToken = lite[name + suffix]
    return typeof perToken === "number" ? Number((perToken * 1e6).toPrecision(6)) : undefined
  }
  const input = rate("input_cost_per_token")
  if (input === undefined) return undefined
  return {
    input,
    output: rate("output_cost_per_token") ?? 0,
    cached_input: rate("cache_read_input_token_cost") || undefined,
    cache_write: rate("cache_creation_input_token_cost") || undefined,
  }
}

function litePrice(lite: LiteModel): Price | undefined {
  const rates = liteRates(lite, "")
  const [, suffix, thousands] = /input_cost_per_token(_above_(\d+)k_tokens)"/.exec(JSON.stringify(lite)) ?? []
  const long = suffix ? liteRates(lite, suffix) : undefined
  return rates && { ...rates, long: long && { ...long, above: Number(thousands) * 1000 } }
}

function piPrice({ cost }: PiModel): Price {
  const [tier] = cost.tiers ?? []
  return { ...piRates(cost), long: tier && { ...piRates(tier), above: tier.inputTokensAbove } }
}

/** The sources give a price of zero or less where they know none, so only a model with "free" in its id is free. */
function priceOf(id: string, { pi, lite }: Entry): Price | undefined {
  const prices = [lite && litePrice(lite), pi && piPrice(pi)]
  return prices.find((price) => price && (price.input > 0 || /[:/]free$/.test(id)))
}

export function effortsOf({ pi, lite }: Entry): Effort[] | undefined {
  const levels = pi?.thinkingLevelMap
  if (pi?.compat?.supportsReasoningEffort === false) return undefined
  const common = (effort: Effort): boolean => ["low", "medium", "high"].includes(effort)
  if (levels) return EFFORTS.filter((effort) => (effort in levels ? levels[effort] !== null : common(effort)))
  const listed = lite?.reasoning_effort_levels
  if (Array.isArray(listed)) return EFFORTS.filter((effort) => listed.includes(effort))
  const flag = (effort: Effort): unknown => lite?.[`supports_${effort}_reasoning_effort`]
  if (EFFORTS.every((effort) => flag(effort) === undefined)) return undefined
  return EFFORTS.filter((effort) => flag(effort) ?? common(effort))
}

export function thinksOf({ pi, lite }: Entry): Quirks["thinks"] {
  if (!pi?.reasoning && !lite?.supports_reasoning) return "never"
  const off = pi?.thinkingLevelMap ? pi.thinkingLevelMap.off !== null : lite?.supports_none_reasoning_effort
  if (off === false || lite?.thinking_always_on) return "always"
  return lite?.default_reasoning_effort === "none" ? "on_request" : "by_default"
}

/** What does not depend on who serves the model. */
export function readLimits(id: string, entry: Entry): ModelFacts {
  const { pi, lite } = entry
  const price = priceOf(id, entry)
  // For some models, pi-ai's window is only the part that has the lowest price.
  const context = lite?.max_input_tokens ?? pi?.contextWindow
  if (lite?.mode === "embedding") return { context, embeds: true, price }
  const vision = Boolean(pi?.input.includes("image") || lite?.supports_vision)
  // Where the two disagree, the higher cap is the safer mistake: a refusal corrects it, and a cut answer would not.
  const max_output = Math.max(lite?.max_output_tokens ?? 0, pi?.maxTokens ?? 0) || undefined
  return { context, vision: pi || vision ? vision : undefined, price, quirks: { max_output } }
}
