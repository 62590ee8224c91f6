import type { Config } from "../config/config.js"
import type { ProviderConfig } from "../config/provider.js"
import { Provider } from "./provider.js"
import type { Transport } from "./transport.js"

/**
 * The providers of one configuration, by name. A `Provider` holds all that has been learnt about it: quirks from its
 * refusals, its list of models, its members' health, its keys' cool-downs and its cloud token. So each one whose
 * settings are unchanged is taken over from the `earlier` registry. That registry is left as it is, because a reload
 * may still be refused.
 */
export class ProviderRegistry extends Map<string, Provider> {
  constructor(config: Config, transport: Transport, earlier?: ProviderRegistry) {
    super()
    for (const [name, settings] of config.providers)
      this.set(name, providerFor(settings, transport, config, earlier?.get(name)))
  }
}

/** `earlier`, if it has these very settings, and otherwise a provider that knows nothing yet. */
export function providerFor(
  settings: ProviderConfig,
  transport: Transport,
  config: Config,
  earlier: Provider | undefined,
): Provider {
  const fresh = new Provider(settings, transport, config)
  return earlier && fingerprintOf(earlier) === fingerprintOf(fresh) ? earlier : fresh
}

/** A provider's own table with its keys, and what it inherits from `[server]`, `[timeouts]` and `[limits]`. */
function fingerprintOf({ config, bounds, retries }: Provider): string {
  return JSON.stringify([config, bounds, retries])
}
