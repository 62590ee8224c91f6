import { createHash } from "node:crypto"
import { setImmediate } from "node:timers/promises"
import { LRUCache } from "lru-cache"
import pLimit, { type LimitFunction } from "p-limit"
import type { MediaTools, Obstacle, Outcome, ToolContext } from "../tools.js"
import type { ConverterPool } from "./converter-pool.js"
import { download } from "./download.js"
import type { Network } from "./network.js"

const CACHE = { characters: 128 * 2 ** 20, entries: 10_000, ms: 60 * 60_000 }
/** A failure is kept too, or a dead URL in an old turn would cost its timeout in every later one. */
const FAILURE_MS = 5 * 60_000
const PER_KEY = { conversions: 2, downloads: 8 }
const SLICE = 2 ** 20
const TOO_LATE = { obstacle: "the request's other media have used up the time for fetching and converting" }

function sizeOf(outcome: Outcome): number {
  if ("file" in outcome) return outcome.file.data.length + 1
  // V8 may hold a text in two bytes a character.
  return "text" in outcome ? outcome.text.length * 2 + 1 : 1
}

/** Hashes a megabyte at a time, so that other requests are served meanwhile. */
async function digestOf(text: string): Promise<string> {
  const hash = createHash("sha256")
  for (let at = 0; at < text.length; at += SLICE) {
    if (at > 0) await setImmediate()
    hash.update(text.slice(at, at + SLICE))
  }
  return hash.digest("base64")
}

/** A queue for each key, so that one key's backlog does not stand before another's work. */
function queuesByOwner(atOnce: number): LRUCache<string, LimitFunction> {
  return new LRUCache({ max: 1000, memoMethod: () => pLimit(atOnce) })
}

/** Keeps results, since a client sends its whole history in each turn. No key finds another's, even by timing. */
export function cachedTools(converters: Pick<ConverterPool, "run">, network: Network): MediaTools {
  const cache = new LRUCache<string, Outcome>({
    max: CACHE.entries,
    maxSize: CACHE.characters,
    sizeCalculation: sizeOf,
    ttlAutopurge: true,
  })

  async function remembered<Result extends Outcome>(
    subject: unknown,
    fresh: boolean,
    { owner, deadline }: ToolContext,
    work: () => Promise<Result>,
  ): Promise<Result | Obstacle> {
    const key = JSON.stringify([owner, subject])
    const known = fresh ? undefined : (cache.get(key) as Result | undefined)
    if (known && "obstacle" in known) return known
    if (!known && Date.now() > deadline) return TOO_LATE
    const outcome = known ?? (await work())
    cache.set(key, outcome, { ttl: "obstacle" in outcome ? FAILURE_MS : CACHE.ms })
    return outcome
  }

  const conversions = queuesByOwner(PER_KEY.conversions)
  const downloads = queuesByOwner(PER_KEY.downloads)
  return {
    async convert(job, context) {
      const subject = { ...job, data: await digestOf(job.data) }
      const work = () => converters.run(job, context.signal)
      return remembered(subject, false, context, () => conversions.memo(context.owner)(work))
    },
    async download(url, fresh, context) {
      const work = () => download(url, network, context.signal)
      return remembered(await digestOf(url), fresh, context, () => downloads.memo(context.owner)(work))
    },
  }
}
