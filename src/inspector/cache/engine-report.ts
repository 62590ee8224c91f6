import type { CacheUse } from "../../telemetry/events.js"
import type { CacheReport } from "../api.js"
import type { Secrets } from "../secrets.js"
import { excerptChange } from "./change.js"
import { outcomeOf, withCommas } from "./counts.js"

function whyNoMore({ prompt, reused, shared, source, divergence }: CacheUse): string {
  if (source === "off") return "The request turned the cache off with cache_prompt = false."
  if (divergence) {
    const rest =
      reused > shared ? "Later runs of tokens were moved into place." : "All that follows was computed again."
    return `The prompt differs from the nearest cached one after ${withCommas(shared)} tokens. ${rest}`
  }
  if (shared === 0) return "The model had nothing cached for this key."
  if (shared === prompt) return "All of the prompt had been seen before."
  return `The prompt continues a cached one, with ${withCommas(prompt - shared)} new tokens.`
}

function whyFewerThanShared({ prompt, reused, shared, source }: CacheUse): string | undefined {
  if (source === "off" || reused >= Math.min(shared, prompt - 1)) return undefined
  return `Of the ${withCommas(shared)} shared tokens, ${withCommas(shared - reused)} were computed too: a short run is quicker to compute than to restore, and some models can resume only at a checkpoint.`
}

/** Puts what the engine reported into words. Of several prompts, the one that lost the most is explained. */
export function reportEngineCache(uses: CacheUse[], secrets: Secrets): CacheReport | undefined {
  const [worst] = uses.toSorted((a, b) => b.prompt - b.reused - (a.prompt - a.reused))
  if (!worst) return undefined
  const prompt = uses.reduce((sum, use) => sum + use.prompt, 0)
  const reused = uses.reduce((sum, use) => sum + use.reused, 0)
  const fromDisk = uses.some(({ source }) => source === "disk")
  const origin = reused === 0 ? "" : fromDisk ? ", restored from disk" : ", from memory"
  const counts = `The engine reused ${withCommas(reused)} of ${withCommas(prompt)} tokens${origin}.`
  return {
    outcome: outcomeOf(reused, prompt),
    fromDisk,
    verdict: [counts, whyNoMore(worst), whyFewerThanShared(worst)].filter(Boolean).join(" "),
    change: worst.divergence && worst.source !== "off" ? excerptChange(worst.divergence, secrets) : undefined,
  }
}
