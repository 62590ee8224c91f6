import { request } from "undici"
import * as z from "zod"
import { messageOf } from "../../../adapters/internal/errors.js"
import { tryParse } from "../../../adapters/util/json.js"
import { type Connection, KEY_VARIABLE } from "../../clients/connection.js"
import { SetupError } from "../../config/errors.js"
import { UNNAMED } from "../../gateway/routing/router.js"
import { printable } from "../../server/terminal.js"

const HEALTH_TIMEOUT_MS = 5000

const errorBody = z.object({
  error: z.union([z.string(), z.object({ message: z.string() }).transform(({ message }) => message)]),
})
const loadedModel = z.object({ model: z.string() })
const modelCard = z.object({ id: z.string(), meta: z.object({ n_ctx: z.number() }).optional() })
const modelList = z.object({ data: z.array(modelCard) })

/** The requests that `launch` makes to a Dragoman server. */
export class ServerClient {
  constructor(
    readonly url: string,
    private readonly key: string | undefined,
  ) {}

  isUp(): Promise<boolean> {
    return this.#request("/health", z.object({ status: z.literal("ok") }), {
      timeoutMs: HEALTH_TIMEOUT_MS,
    }).then(
      () => true,
      () => false,
    )
  }

  /** Loads the model first, because a local model's window is fitted to memory when it loads. */
  async connect(requested: string | undefined): Promise<Connection> {
    const { model: resolved } = await this.#request("/api/generate", loadedModel, {
      body: { model: requested },
    })
    const model = requested === undefined && resolved === UNNAMED ? await this.#onlyModel() : resolved
    const { meta } = await this.#request(`/v1/models/${encodeURIComponent(model)}`, modelCard)
    return { url: this.url, model, contextSize: meta?.n_ctx, needsKey: this.key !== undefined }
  }

  async #onlyModel(): Promise<string> {
    const names = (await this.#request("/v1/models", modelList)).data.map(({ id }) => id)
    if (names.includes(UNNAMED)) return UNNAMED
    if (names.length <= 1) return names[0] ?? UNNAMED
    throw new SetupError(
      printable(`The server has no default model. Give --model one of: ${names.join(", ")}`),
    )
  }

  async #request<Reply>(
    path: string,
    schema: z.ZodType<Reply>,
    { body, timeoutMs }: { body?: object; timeoutMs?: number } = {},
  ): Promise<Reply> {
    const response = await request(this.url + path, {
      method: body ? "POST" : "GET",
      headers: {
        "content-type": "application/json",
        ...(this.key && { authorization: `Bearer ${this.key}` }),
      },
      body: body && JSON.stringify(body),
      // Loading a large model can take longer than undici would wait.
      headersTimeout: 0,
      signal: timeoutMs ? AbortSignal.timeout(timeoutMs) : undefined,
    }).catch((error: unknown) => {
      throw new SetupError(`No server answers at ${this.url}: ${messageOf(error)}`)
    })
    const reply = tryParse(await response.body.text())
    const { data } = schema.safeParse(reply)
    if (response.statusCode === 200 && data) return data
    const reason =
      errorBody.safeParse(reply).data?.error ?? `HTTP ${response.statusCode}. Is it a Dragoman server?`
    const advice = response.statusCode === 401 ? ` Put its key in ${KEY_VARIABLE}.` : ""
    throw new SetupError(printable(`The server at ${this.url} says: ${reason}${advice}`))
  }
}
