import type { StreamChunk } from "../../adapters/internal/response.js"
import { incompleteReplyError } from "../../adapters/stream/fold.js"
import { isContent } from "../backend.js"

type Batches = AsyncIterator<StreamChunk[]>

/** A stream whose first chunks have been read. */
export interface StartedStream {
  first: StreamChunk[]
  rest: Batches
}

/** A stream that stops without its `end` chunk has failed. */
export async function nextBatch(batches: Batches): Promise<StreamChunk[]> {
  const batch = await batches.next()
  if (batch.done) throw incompleteReplyError()
  return batch.value
}

export function isLast(batch: readonly StreamChunk[]): boolean {
  return batch.at(-1)?.type === "end"
}

export async function readFirstBatch(stream: AsyncIterable<StreamChunk[]>): Promise<StartedStream> {
  const rest = stream[Symbol.asyncIterator]()
  return { first: await nextBatch(rest), rest }
}

/** Holds every chunk back until the answer begins, so that a failed try leaves no trace in the client's reply. */
export async function readToFirstContent(stream: AsyncIterable<StreamChunk[]>): Promise<StartedStream> {
  const started = await readFirstBatch(stream)
  while (!started.first.some(isContent)) started.first = started.first.concat(await nextBatch(started.rest))
  return started
}

/** Lets the backend free what it holds. */
export function release({ rest }: StartedStream): void {
  rest.return?.().catch(() => {})
}

/**
 * The whole stream again, from a function that starts it. It is not an async generator, because that would
 * add a promise to every later batch.
 */
export function resume(start: () => Promise<StartedStream>): AsyncIterable<StreamChunk[]> {
  let rest: Batches | undefined
  async function first(): Promise<IteratorResult<StreamChunk[]>> {
    const started = await start()
    rest = started.rest
    return { value: started.first }
  }
  const batches: Batches = {
    next: () => (rest ? rest.next() : first()),
    return: async () => (await rest?.return?.()) ?? { done: true, value: undefined },
  }
  return { [Symbol.asyncIterator]: () => batches }
}
