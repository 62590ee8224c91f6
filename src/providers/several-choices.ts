import type { InternalRequest } from "../../adapters/internal/request.js"
import type { StreamChunk, Usage } from "../../adapters/internal/response.js"
import { sumUsage } from "../../adapters/internal/sum-usage.js"
import { incompleteReplyError } from "../../adapters/stream/fold.js"

type Batches = AsyncIterator<StreamChunk[]>

/** Each request is charged for the whole prompt, so the total counts it once for each. */
function totalUsage(usages: readonly Usage[]): Usage | undefined {
  if (usages.length === 0) return undefined
  const differs = usages.some(({ billed }) => billed)
  return {
    ...sumUsage(usages),
    billed: differs ? sumUsage(usages.map((usage) => usage.billed ?? usage)) : undefined,
  }
}

/** With one seed, every request would get the same answer. */
function splitRequest(request: InternalRequest, most: number): InternalRequest[] {
  const { choices = 1, seed } = request.settings
  return Array.from({ length: Math.ceil(choices / most) }, (_, at) => {
    const count = Math.min(most, choices - at * most)
    const settings = {
      ...request.settings,
      choices: count > 1 ? count : undefined,
      seed: seed === undefined || seed < 0 ? seed : seed + at,
    }
    return { ...request, settings }
  })
}

/** Gets more answers than one request can ask for, by sending several at once and joining their streams. */
export async function* generateSeveral(
  request: InternalRequest,
  most: number,
  signal: AbortSignal,
  generate: (request: InternalRequest, signal: AbortSignal) => AsyncIterable<StreamChunk[]>,
): AsyncIterable<StreamChunk[]> {
  const finished = new AbortController()
  const either = AbortSignal.any([signal, finished.signal])
  const streams: Batches[] = splitRequest(request, most).map((part) =>
    generate(part, either)[Symbol.asyncIterator](),
  )
  const read = (stream: Batches, at: number) => stream.next().then((batch) => ({ stream, at, batch }))
  const usages: Usage[] = []
  try {
    // No answer begins until every request has been accepted, so that a refusal can still be retried.
    const firsts = await Promise.all(streams.map(read))
    const pending = new Map(firsts.map((first) => [first.at, Promise.resolve(first)]))
    let started = false
    while (pending.size > 0) {
      const { stream, at, batch } = await Promise.race(pending.values())
      if (batch.done) throw incompleteReplyError()
      const chunks: StreamChunk[] = []
      pending.delete(at)
      for (const chunk of batch.value) {
        if (chunk.type === "end") usages.push(...(chunk.usage ? [chunk.usage] : []))
        else if ("choice" in chunk) chunks.push({ ...chunk, choice: chunk.choice + at * most })
        else if (chunk.type !== "start" || !started) chunks.push(chunk)
        started = true
      }
      if (batch.value.at(-1)?.type !== "end") {
        const next = read(stream, at)
        // The race sees a failure only once the reader asks for more, and until then it would be unhandled.
        next.catch(() => {})
        pending.set(at, next)
      } else await stream.return?.()
      if (pending.size === 0) chunks.push({ type: "end", usage: totalUsage(usages) })
      if (chunks.length > 0) yield chunks
    }
  } finally {
    finished.abort()
    for (const stream of streams) stream.return?.().catch(() => {})
  }
}
