import { Notifier } from "../util/notifier.js"

/** Where a streamed reply is written: a web stream, or on Node the socket itself. */
export interface ResponseWriter {
  /** What the route returns. */
  readonly response: Response
  /** Whether the client has yet to take what was written. */
  isBlocked(): boolean
  write(data: string | Uint8Array): void
  /** Resolves when it is no longer blocked, or is gone. */
  drained(): Promise<void>
  end(data: string | Uint8Array): void
  /** Cuts the client off, so that it cannot take the reply for whole. */
  destroy(): void
}

/** `env` is Hono's. `hangUp` is for a writer that learns of the client's leaving before the request's signal does. */
export type OpenResponseWriter = (
  headers: Record<string, string>,
  hangUp: () => void,
  env: unknown,
) => ResponseWriter

const BUFFER_BYTES = 16 * 1024
const encoder = new TextEncoder()

export const openWebResponseWriter: OpenResponseWriter = (headers, hangUp) => {
  let stream: ReadableStreamDefaultController<Uint8Array> | undefined
  const drain = new Notifier()
  const finish = (): void => {
    stream = undefined
    drain.notify()
  }
  const body = new ReadableStream<Uint8Array>(
    {
      start(controller) {
        stream = controller
      },
      pull: () => drain.notify(),
      cancel() {
        finish()
        hangUp()
      },
    },
    { highWaterMark: BUFFER_BYTES, size: (bytes) => bytes.length },
  )
  return {
    response: new Response(body, { headers }),
    isBlocked: () => (stream?.desiredSize ?? 1) <= 0,
    write: (data) => stream?.enqueue(typeof data === "string" ? encoder.encode(data) : data),
    drained: () => drain.wait(),
    end(data) {
      this.write(data)
      stream?.close()
      finish()
    },
    destroy() {
      stream?.error(new Error("The reply was broken off"))
      finish()
    },
  }
}
