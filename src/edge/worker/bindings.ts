import type { RecordsBinding } from "./records-binding.js"
import type { Relay } from "./relay.js"

/** The Durable Objects, and the variables and secrets that the configuration names. */
export interface Bindings extends RecordsBinding {
  RELAY: DurableObjectNamespace<Relay>
  [variable: string]: unknown
}

/** One object serves a whole deployment. The known machines are filed under this name, so it must not change. */
export function relayOf({ RELAY }: Bindings): DurableObjectStub<Relay> {
  return RELAY.getByName("main")
}
