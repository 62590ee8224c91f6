import type { ProviderAdapter } from "../../adapters/provider.js"
import type { Caller } from "../caller.js"
import type { ProviderConfig } from "../config/provider.js"
import type { HttpRequest } from "./transport.js"

/** How requests prove to a provider whose they are. `caller` is absent for a listing or a health probe. */
export interface Credentials {
  /** The headers to add. It gets the whole request and may wait, so it can sign the body or refresh a token. */
  authorize(request: Readonly<HttpRequest>, caller?: Caller): Promise<Record<string, string> | undefined>
  /** What must be removed from the provider's errors. */
  secrets(caller?: Caller): string[]
}

/** The configured key or, with `pass_key`, the client's own. */
export function apiKeyCredentials(
  { apiKey, passKey, quirks }: ProviderConfig,
  adapter: ProviderAdapter,
): Credentials {
  const keyFor = (caller?: Caller): string | undefined => (passKey && caller?.clientKey) || apiKey
  return {
    async authorize(_, caller) {
      const key = keyFor(caller)
      if (!key) return undefined
      return quirks.key_header ? { [quirks.key_header]: key } : adapter.authHeaders(key)
    },
    secrets(caller) {
      const key = keyFor(caller)
      return key ? [key] : []
    },
  }
}
