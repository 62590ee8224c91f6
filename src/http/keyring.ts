import { sha256 } from "hono/utils/crypto"
import { ProxyError } from "../../adapters/internal/errors.js"
import type { Caller } from "../caller.js"
import type { ApiKey } from "../config/config.js"

export const KEY_HEADERS = ["x-api-key", "x-goog-api-key", "api-key"]
const DIGESTS_KEPT = 256

/** AWS's SDKs send the access key's id in the clear, so that is where their users put a key. The signature is not checked. */
const AUTHORIZATION = /^Bearer\s+|^AWS4-HMAC-SHA256 Credential=|\/\d{8}\/[\w-]+\/[\w-]+\/aws4_request,.*/gi

/** The key, from wherever some protocol's SDK puts it. */
function presentedKeys({ headers, url }: Request): string[] {
  const bearer = headers.get("authorization")?.replace(AUTHORIZATION, "")
  const query = url.includes("key=") && new URL(url).searchParams.get("key")
  return [bearer, ...KEY_HEADERS.map((name) => headers.get(name)), query].filter((key): key is string =>
    Boolean(key),
  )
}

/** Identifies callers by their keys. It compares digests, so its timing does not reveal how close a guess was. */
export class Keyring {
  /** A cache, because Web Crypto hashes on another thread, which costs a tenth of a small request. */
  readonly #digests = new Map<string, string>()

  constructor(private readonly keys: readonly ApiKey[]) {}

  /** Where no key is required, a caller is whoever sends the same key. */
  async identify(request: Request): Promise<Caller> {
    const presented = presentedKeys(request)
    const [clientKey] = presented
    if (this.keys.length === 0)
      return {
        id: clientKey ? `open:${await this.#digest(clientKey)}` : "open",
        name: "anonymous",
        clientKey,
      }
    const matches: (ApiKey | undefined)[] = []
    for (const shown of presented) matches.push(await this.#find(shown))
    const key = matches.find(Boolean)
    if (!key)
      throw new ProxyError(
        "authentication",
        clientKey ? "The API key is not valid." : "An API key is required.",
      )
    return {
      id: `key:${key.name}`,
      name: key.name,
      models: key.models,
      admin: key.admin,
      requestsPerMinute: key.requests_per_minute,
      tokensPerDay: key.tokens_per_day,
      // One of our own keys must never be passed on to a provider.
      clientKey: presented.find((_, at) => !matches[at]),
    }
  }

  async #find(shown: string): Promise<ApiKey | undefined> {
    const digest = await this.#digest(shown)
    for (const key of this.keys) if (digest === (await this.#digest(key.secret))) return key
    return undefined
  }

  async #digest(key: string): Promise<string> {
    const known = this.#digests.get(key)
    if (known) return known
    const digest = String(await sha256(key))
    if (this.#digests.size >= DIGESTS_KEPT + this.keys.length) this.#digests.clear()
    this.#digests.set(key, digest)
    return digest
  }
}
