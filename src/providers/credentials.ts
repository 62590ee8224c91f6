import type { ProxyError } from "../../adapters/internal/errors.js"
import type { ProviderAdapter } from "../../adapters/provider.js"
import { asList } from "../../adapters/util/json.js"
import type { Caller } from "../caller.js"
import { type ListedKey, type ProviderConfig, secretsOf } from "../config/provider.js"
import { KeyRotation } from "./key-rotation.js"
import type { HttpRequest } from "./transport.js"

/** Authenticates requests to a provider. `caller` is absent for a listing or a health probe. */
export interface Credentials {
  /** The headers to add. It gets the whole request and may wait, so it can sign the body or refresh a token. */
  authorize(
    request: Readonly<HttpRequest>,
    caller?: Caller,
    conversation?: () => number,
  ): Promise<Record<string, string> | undefined>
  /**
   * Takes the provider's error for a request that it authorised. If another key or a fresh token is worth a try
   * at once, it returns the name of what was refused.
   */
  refused?(request: Readonly<HttpRequest>, error: ProxyError): string | undefined
  /** What must be removed from the provider's errors. */
  secrets(caller?: Caller): string[]
}

/** The configured key, one of a list of keys or, with `pass_key`, the client's own. */
export function apiKeyCredentials(config: ProviderConfig, adapter: ProviderAdapter): Credentials {
  const { apiKey, keyList, passKey, quirks } = config
  const list = keyList && new KeyRotation(keyList)
  const chosen = new WeakMap<object, ListedKey>()
  const passed = (caller?: Caller): string | undefined => (passKey ? caller?.clientKey : undefined)
  function ownKey(request: Readonly<HttpRequest>, conversation?: () => number): string | undefined {
    if (!list) return apiKey
    const key = list.choose(conversation?.())
    chosen.set(request, key)
    return key.secret
  }
  return {
    async authorize(request, caller, conversation) {
      const key = passed(caller) || ownKey(request, conversation)
      if (!key) return undefined
      return quirks.key_header ? { [quirks.key_header]: key } : adapter.authHeaders(key)
    },
    refused(request, error) {
      const key = chosen.get(request)
      return key && list?.refused(key, error) ? key.variable : undefined
    },
    secrets: (caller) => [...asList(passed(caller)), ...secretsOf(config)],
  }
}
