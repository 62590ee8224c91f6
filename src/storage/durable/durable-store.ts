import { waitUntil } from "cloudflare:workers"
import type { Store } from "../store.js"
import type { Records } from "./records.js"

/** A stub belongs to the request that made it, so each call makes its own. */
export function durableStore(records: () => DurableObjectStub<Records>, lifetimeMs: number): Store {
  return {
    async get(key) {
      const bytes = await records().read(key)
      return bytes && JSON.parse(new TextDecoder().decode(bytes))
    },
    put: (key, record) => records().write(key, new TextEncoder().encode(JSON.stringify(record)), lifetimeMs),
    delete: (key) => records().remove(key),
    admit: (key, perMinute) => records().admit(key, perMinute),
    // The reply does not wait for this, and the Worker would otherwise end with the reply.
    spend: async (row) => waitUntil(records().spend(row)),
    usage: (day) => records().usage(day),
  }
}
