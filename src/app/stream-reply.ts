import type { StreamFormatter } from "../../adapters/base.js"
import { toProxyError } from "../../adapters/internal/errors.js"
import { cutShort } from "../../adapters/internal/fold.js"
import type { StreamChunk } from "../../adapters/internal/response.js"
import type { Call } from "./call.js"

/** How long headers wait for the first chunk, and how long a stream may then be silent. */
const PATIENCE_MS = 15_000

const encoder = new TextEncoder()

async function firstOrTimeout(first: Promise<unknown>): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined
  const timeout = new Promise((resolve) => {
    timer = setTimeout(resolve, PATIENCE_MS)
  })
  await Promise.race([first, timeout]).finally(() => clearTimeout(timer))
}

/**
 * Streams a reply. A failure before the first chunk is thrown, and so keeps its HTTP status; a later one
 * becomes the protocol's error frame. The client pulls, so a slow one holds back only its own backend.
 */
export async function streamReply(
  call: Call,
  source: AsyncIterable<StreamChunk[]>,
  formatter: StreamFormatter,
): Promise<Response> {
  const batches = source[Symbol.asyncIterator]()
  let first: Promise<IteratorResult<StreamChunk[]>> | undefined = batches.next()
  await firstOrTimeout(first)

  /** The next text to send, and whether it is the last. */
  async function advance(): Promise<[text: string, last: boolean]> {
    let text = ""
    try {
      while (text === "") {
        const pending = first ?? batches.next()
        first = undefined
        const batch = await pending
        if (batch.done) throw cutShort()
        for (const chunk of batch.value) {
          call.observe(chunk)
          text += formatter.formatStreamChunk(chunk)
        }
        if (batch.value.at(-1)?.type !== "end") continue
        await call.kept()
        call.finish(200)
        return [text + formatter.formatStreamEnd(), true]
      }
      return [text, false]
    } catch (thrown) {
      const error = toProxyError(thrown)
      call.finish(error.status, error)
      return [text + formatter.formatStreamError(error), true]
    }
  }

  let heartbeat: ReturnType<typeof setInterval> | undefined
  let silent = true
  function release(): void {
    clearInterval(heartbeat)
    batches.return?.().catch(() => {})
  }
  call.signal.addEventListener("abort", release, { once: true })

  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      if (call.signal.aborted) return
      heartbeat = setInterval(() => {
        if (silent && (controller.desiredSize ?? 0) > 0)
          controller.enqueue(encoder.encode(formatter.keepAlive()))
        silent = true
      }, PATIENCE_MS / 2)
    },
    async pull(controller) {
      const [text, last] = await advance()
      if (call.signal.aborted) return
      silent = false
      controller.enqueue(encoder.encode(text))
      if (!last) return
      release()
      controller.close()
    },
    cancel: () => call.hangUp(),
  })
  const headers = {
    ...call.headers(formatter.contentType),
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
  }
  return new Response(body, { headers })
}
