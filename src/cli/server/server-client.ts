import { type Dispatcher, request } from "undici"
import * as z from "zod"
import { messageOf } from "../../../adapters/internal/errors.js"
import { tryParse } from "../../../adapters/util/json.js"
import { KEY_VARIABLE } from "../../clients/connection.js"
import { SetupError } from "../../config/errors.js"
import { dispatcherFor } from "../../server/dispatchers.js"
import { printable } from "../../server/terminal.js"

const CONNECT_TIMEOUT_MS = 5000

const errorBody = z.object({
  error: z.union([z.string(), z.object({ message: z.string() }).transform(({ message }) => message)]),
})

/** The server answered with an error. */
export class RefusedError extends SetupError {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(printable(message))
  }
}

interface RequestOptions {
  /** With a body, the request is a POST. */
  body?: object
  signal?: AbortSignal
}

/** How commands talk to a Dragoman server. */
export class ServerClient {
  constructor(
    readonly url: string,
    readonly key: string | undefined,
  ) {}

  isUp(): Promise<boolean> {
    const signal = AbortSignal.timeout(CONNECT_TIMEOUT_MS)
    return this.json("/health", z.object({ status: z.literal("ok") }), { signal }).then(
      () => true,
      () => false,
    )
  }

  /** Has the server load a local model, and waits for it. For a provider's model this only checks the name. */
  async loadModel(model: string | undefined): Promise<void> {
    await this.json("/api/generate", z.object({ done: z.boolean() }), { body: { model } })
  }

  async json<Reply>(path: string, schema: z.ZodType<Reply>, options?: RequestOptions): Promise<Reply> {
    const body = await this.send(path, options)
    const { data } = schema.safeParse(tryParse(await body.text()))
    if (data) return data
    throw new SetupError(`The server at ${this.url} gave an unexpected reply. Is it a Dragoman server?`)
  }

  /** Returns the body of a 200, and throws for any other reply. */
  async send(path: string, { body, signal }: RequestOptions = {}): Promise<Dispatcher.ResponseData["body"]> {
    const response = await request(this.url + path, {
      method: body ? "POST" : "GET",
      headers: {
        "content-type": "application/json",
        ...(this.key && { authorization: `Bearer ${this.key}` }),
      },
      body: body && JSON.stringify(body),
      dispatcher: dispatcherFor(new URL(this.url).origin, CONNECT_TIMEOUT_MS),
      signal,
    }).catch((error: unknown) => {
      throw new SetupError(`No server answers at ${this.url}: ${messageOf(error)}`)
    })
    const status = response.statusCode
    if (status === 200) return response.body
    const { data } = errorBody.safeParse(tryParse(await response.body.text()))
    const reason = data?.error ?? `HTTP ${status}. Is it a Dragoman server?`
    const advice = status === 401 ? ` Put its key in ${KEY_VARIABLE}.` : ""
    throw new RefusedError(`The server at ${this.url} says: ${reason}${advice}`, status)
  }
}
