import { LRUCache } from "lru-cache"
import type { MediaTools, Obstacle, Outcome, ToolContext } from "../tools.js"
import type { ConverterPool } from "./converter-pool.js"
import { download } from "./download.js"
import type { Network } from "./network.js"

const CACHE = { characters: 128 * 2 ** 20, entries: 10_000, ms: 60 * 60_000 }
/** A failure is kept too, or a dead URL in an old turn would cost its timeout in every later one. */
const FAILURE_MS = 5 * 60_000
const TOO_LATE = { obstacle: "the request's other media have used up the time for fetching and converting" }

function sizeOf(outcome: Outcome): number {
  if ("file" in outcome) return outcome.file.data.length + 1
  // V8 may hold a text in two bytes a character.
  return "text" in outcome ? outcome.text.length * 2 + 1 : 1
}

/** Web Crypto hashes on another thread. */
async function digestOf(text: string): Promise<string> {
  return Buffer.from(await crypto.subtle.digest("SHA-256", Buffer.from(text))).toString("base64")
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

  return {
    async convert(job, context) {
      const subject = { ...job, data: await digestOf(job.data) }
      return remembered(subject, false, context, () => converters.run(job, context.signal))
    },
    async download(url, fresh, context) {
      return remembered(await digestOf(url), fresh, context, () => download(url, network, context.signal))
    },
  }
}
