import type { StreamChunk } from "../../adapters/internal/response.js"
import { incompleteReplyError } from "../../adapters/stream/fold.js"
import { isAnswerChunk } from "../backend.js"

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

export function readFirstBatch(stream: AsyncIterable<StreamChunk[]>): Promise<StartedStream> {
  return stream instanceof ResumedStream ? stream.start() : begin(stream[Symbol.asyncIterator]())
}

async function begin(rest: Batches): Promise<StartedStream> {
  return { first: await nextBatch(rest), rest }
}

/** Holds every chunk back until the answer begins, so that a failed try leaves no trace in the client's reply. */
export async function readToFirstContent(stream: AsyncIterable<StreamChunk[]>): Promise<StartedStream> {
  const started = await readFirstBatch(stream)
  while (!started.first.some(isAnswerChunk))
    started.first = started.first.concat(await nextBatch(started.rest))
  return started
}

/** Lets the backend free what it holds. */
export function release({ rest }: StartedStream): void {
  rest.return?.().catch(() => {})
}

/** A stream that `start` begins, and whose first chunks `start` has read already. */
class ResumedStream implements AsyncIterable<StreamChunk[]> {
  constructor(readonly start: () => Promise<StartedStream>) {}

  async *[Symbol.asyncIterator](): Batches {
    const { first, rest } = await this.start()
    try {
      yield first
      for (let batch = await rest.next(); !batch.done; batch = await rest.next()) yield batch.value
    } finally {
      await rest.return?.()
    }
  }
}

/** The whole stream again, from a function that starts it. `readFirstBatch` reads it with no cost for each batch. */
export function resume(start: () => Promise<StartedStream>): AsyncIterable<StreamChunk[]> {
  return new ResumedStream(start)
}
