import { messageOf, ProxyError } from "../../adapters/internal/errors.js"
import { isObject, type JsonObject, tryParse } from "../../adapters/internal/json.js"
import type { WireCall } from "../../adapters/internal/wire.js"
import type { ProviderAdapter } from "../../adapters/provider.js"
import { providerAdapters } from "../../adapters/registry.js"
import type { ProviderConfig } from "../config/provider.js"
import type { HttpResponse, Transport } from "./transport.js"

const ERROR_BODY_LIMIT = 256 * 1024
/** Enough for 2,048 embeddings of 3,072 dimensions, written as text. */
const JSON_BODY_LIMIT = 256 * 1024 * 1024
const LISTING_TIMEOUT_MS = 3000
const LISTING_LIFETIME_MS = 60_000

async function readText(body: HttpResponse["body"], limit: number): Promise<string> {
  const decoder = new TextDecoder()
  let text = ""
  for await (const bytes of body) {
    text += decoder.decode(bytes, { stream: true })
    if (text.length > limit) break
  }
  return text
}

/** One provider's address and key, and the HTTP that reaches it. */
export class Provider {
  readonly adapter: ProviderAdapter
  readonly #url: URL
  #listing?: { names: Promise<string[]>; until: number }

  constructor(
    readonly config: ProviderConfig,
    private readonly transport: Transport,
  ) {
    this.adapter = providerAdapters[config.protocol]
    this.#url = new URL(config.baseUrl)
  }

  /** The body of a successful reply. Any other is thrown as the provider's error. */
  async send(
    { path, headers, body }: Omit<WireCall, "body"> & Partial<WireCall>,
    signal: AbortSignal,
  ): Promise<HttpResponse["body"]> {
    const { origin, pathname, search } = this.#url
    const url =
      origin + pathname.replace(/\/$/, "") + path + (path.includes("?") ? search.replace("?", "&") : search)
    const response = await this.transport({
      url,
      method: body ? "POST" : "GET",
      headers: { ...headers, ...(body && { "content-type": "application/json" }), ...this.#authHeaders() },
      body: body && JSON.stringify(body),
      signal,
    }).catch((error: unknown) => {
      throw this.failure(error, "unreachable")
    })
    if (response.status < 300) return response.body
    const text = await readText(response.body, ERROR_BODY_LIMIT).catch(() => "")
    throw this.failure(this.#refusal(response, text))
  }

  async exchange(call: Parameters<Provider["send"]>[0], signal: AbortSignal): Promise<JsonObject> {
    const text = await readText(await this.send(call, signal), JSON_BODY_LIMIT).catch((error: unknown) => {
      throw this.failure(error)
    })
    const body = tryParse(text)
    if (isObject(body) && !body.error) return body
    throw this.failure(this.adapter.parseError(502, text))
  }

  /** The provider's own list, or nothing if it has none to give quickly. */
  modelNames(): Promise<string[]> {
    if (!this.#listing || this.#listing.until < Date.now()) {
      const { path, headers, read } = this.adapter.modelList
      const names = this.exchange({ path, headers }, AbortSignal.timeout(LISTING_TIMEOUT_MS)).then(
        read,
        () => {
          this.#listing = undefined
          return []
        },
      )
      this.#listing = { names, until: Date.now() + LISTING_LIFETIME_MS }
    }
    return this.#listing.names
  }

  /** Any fault of this provider's, as an error that is safe to show: providers quote keys that they refuse. */
  failure(error: unknown, kind: "unreachable" | "upstream" = "upstream"): ProxyError {
    const { name, apiKey } = this.config
    if (error instanceof ProxyError) {
      if (apiKey) error.message = error.message.replaceAll(apiKey, "[key]")
      return error
    }
    const code = isObject(error) && typeof error.code === "string" ? error.code : ""
    const cause = messageOf(error) || code
    if (/(HEADERS|BODY)_TIMEOUT/.test(code))
      return new ProxyError("timeout", `Provider ${name} fell silent: ${cause}`)
    const what = kind === "unreachable" ? `cannot be reached at ${this.#url.origin}` : "broke off its reply"
    return new ProxyError(kind, `Provider ${name} ${what}: ${cause}`)
  }

  #authHeaders(): Record<string, string> | undefined {
    const { apiKey, quirks } = this.config
    if (!apiKey) return undefined
    return quirks.key_header ? { [quirks.key_header]: apiKey } : this.adapter.authHeaders(apiKey)
  }

  #refusal({ status, header }: HttpResponse, text: string): ProxyError {
    if (status < 400) {
      return new ProxyError(
        "upstream",
        `Provider ${this.config.name} redirects (HTTP ${status}); correct its base_url`,
      )
    }
    const error = this.adapter.parseError(status, text)
    error.details.retryAfter = header("retry-after") ?? error.details.retryAfter
    if (status === 404 && this.#url.pathname === "/" && this.adapter.vendor === "openai") {
      error.message += ` (the base_url of provider ${this.config.name} may lack its /v1)`
    }
    return error
  }
}
