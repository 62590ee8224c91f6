import type { Dispatcher } from "undici"
import type { HttpCall, HttpHead, Transport } from "../providers/transport.js"
import { Notifier } from "../util/notifier.js"
import { decompressed } from "./decompress.js"
import { dispatcherFor } from "./dispatchers.js"

/** With more than this unread, the socket is paused. */
const UNREAD_BYTES = 64 * 1024

/** In one pass. `Buffer.from` would measure the text first, which takes as long as writing it. */
function encode(text: string): Buffer {
  const bytes = Buffer.allocUnsafe(text.length * 3)
  return bytes.subarray(0, bytes.write(text))
}

/** Takes a reply from undici's lowest call, with no stream in between: that would double what each token costs. */
class Reply implements HttpCall, Dispatcher.DispatchHandler {
  readonly head: Promise<HttpHead>
  #complete = false
  #unread: Buffer[] = []
  #unreadBytes = 0
  /** Of a body whose length is known. */
  #bytesToCome = Number.NaN
  #controller?: Dispatcher.DispatchController
  #error?: Error
  #resolveHead = (_: HttpHead): void => {}
  #rejectHead = (_: Error): void => {}
  readonly #arrival = new Notifier()

  constructor() {
    this.head = new Promise((resolve, reject) => {
      this.#resolveHead = resolve
      this.#rejectHead = reject
    })
  }

  async read(): Promise<Uint8Array | undefined> {
    if (this.#unread.length === 0 && !this.#complete && !this.#error) await this.#arrival.wait()
    const [first] = this.#unread
    if (!first) {
      if (this.#error) throw this.#error
      return undefined
    }
    const bytes = this.#unread.length > 1 ? Buffer.concat(this.#unread) : first
    this.#unread = []
    this.#unreadBytes = 0
    this.#controller?.resume()
    return bytes
  }

  isComplete(): boolean {
    return this.#complete
  }

  abort(): void {
    if (this.#complete || this.#error) return
    const error = new Error("The request was given up")
    this.onResponseError(undefined, error)
    this.#controller?.abort(error)
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller
    if (this.#error) controller.abort(this.#error)
  }

  onResponseStart(_: unknown, status: number, headers: Record<string, string | string[] | undefined>): void {
    this.#bytesToCome = Number(headers["content-length"])
    if (status >= 200) this.#resolveHead({ status, header: (name) => headers[name]?.toString() })
  }

  onResponseData(controller: Dispatcher.DispatchController, bytes: Buffer): void {
    if (bytes.length === 0) return
    this.#unread.push(bytes)
    this.#unreadBytes += bytes.length
    this.#bytesToCome -= bytes.length
    // Paused at its last byte, a whole reply would count as broken if the provider then closed the socket.
    if (this.#unreadBytes > UNREAD_BYTES && this.#bytesToCome !== 0) controller.pause()
    this.#arrival.notify()
  }

  onResponseEnd(): void {
    this.#complete = true
    this.#arrival.notify()
  }

  onResponseError(_: unknown, error: Error): void {
    this.#error ??= error
    this.#rejectHead(error)
    this.#arrival.notify()
  }
}

export const nodeTransport: Transport = ({ url, method, headers, body, connectMs }) => {
  const { origin, pathname, search } = new URL(url)
  const reply = new Reply()
  dispatcherFor(origin, connectMs).dispatch(
    {
      origin,
      path: pathname + search,
      method,
      headers,
      body: typeof body === "string" ? encode(body) : body,
    },
    reply,
  )
  return decompressed(reply)
}
