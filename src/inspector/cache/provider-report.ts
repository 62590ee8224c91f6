import type { Usage } from "../../../adapters/internal/response.js"
import type { CacheReport } from "../api.js"
import type { Secrets } from "../secrets.js"
import type { Trace } from "../trace.js"
import { excerptChange } from "./change.js"
import { type Comparison, compare, lengthOf, promptOf } from "./compare-prompts.js"
import { outcomeOf, withCommas } from "./counts.js"

/** How many earlier requests are compared. Each must be parsed, and the previous turn is seldom further back. */
const COMPARED = 12
/** Characters only approximate tokens, so the share of equal text may differ from the cached share by this much. */
const SLACK = 0.2

const RELATIONS: Record<Comparison["relation"], string> = {
  same: "The prompt is the same as an earlier one.",
  longer: "The prompt continues an earlier one.",
  shorter: "The prompt is the start of an earlier one.",
  differs: "The prompt differs from the nearest earlier one, and no cache can serve what follows that place.",
}

function describeCounts({ inputTokens, cacheReadTokens, cacheWriteTokens }: Usage): string {
  if (cacheReadTokens === undefined) return "The provider did not say how many tokens it read from its cache."
  const written = cacheWriteTokens ? `, and wrote ${withCommas(cacheWriteTokens)} to it` : ""
  return `The provider read ${withCommas(cacheReadTokens)} of ${withCommas(inputTokens)} tokens from its cache${written}.`
}

/** Only a request that the backend has read can have left something in its cache. */
function nearestOf(trace: Trace, earlier: Trace[]): (Comparison & { id: string; share: number }) | undefined {
  const own = promptOf(trace.readSent()?.text)
  if (own.length === 0) return undefined
  const [nearest] = earlier
    .filter(({ cacheScope, usage }) => cacheScope === trace.cacheScope && usage)
    .slice(0, COMPARED)
    .map((other) => ({ id: other.row.id, ...compare(promptOf(other.readSent()?.text), own) }))
    .filter(({ shared }) => shared > 0)
    .sort((a, b) => b.shared - a.shared)
  return nearest && { ...nearest, share: nearest.shared / lengthOf(own) }
}

/**
 * A provider reports how much it reused, and never why. So the counts decide the outcome, and a comparison with
 * earlier requests, the newest first, is added only where it agrees with them.
 */
export function reportProviderCache(
  trace: Trace,
  earlier: Trace[],
  secrets: Secrets,
): CacheReport | undefined {
  const { usage } = trace
  if (!usage?.inputTokens) return undefined
  const { inputTokens, cacheReadTokens } = usage
  const outcome = cacheReadTokens === undefined ? "unknown" : outcomeOf(cacheReadTokens, inputTokens)
  const cachedShare = (cacheReadTokens ?? 0) / inputTokens
  const counts = describeCounts(usage)
  const nearest = nearestOf(trace, earlier)
  if (!nearest)
    return { outcome, verdict: `${counts} No earlier request that is kept here compares with it.` }
  if (cachedShare > nearest.share + SLACK)
    return { outcome, verdict: `${counts} That is more than it shares with any request that is kept here.` }
  const unserved =
    outcome !== "unknown" && cachedShare < nearest.share - SLACK
      ? " The provider reused less than the two share. Providers cache only long prompts, and only for some minutes."
      : ""
  return {
    outcome,
    verdict: `${counts} ${RELATIONS[nearest.relation]}${unserved}`,
    change: nearest.relation === "differs" ? excerptChange(nearest.difference, secrets) : undefined,
    comparedWith: nearest.id,
  }
}
