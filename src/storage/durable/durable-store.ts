import { waitUntil } from "cloudflare:workers"
import type { Retention } from "../retention.js"
import type { RecordStore, Store } from "../store.js"
import type { Records } from "./records.js"

/** A stub belongs to the request that made it, so each call makes its own. */
type GetStub = () => DurableObjectStub<Records>

export function durableRecords(stub: GetStub, retention: Retention): RecordStore {
  return {
    read: (key) => stub().read(key),
    write: (key, text, parent) => stub().write(key, text, parent, retention),
    delete: (key) => stub().remove(key),
  }
}

export function durableStore(stub: GetStub, retention: Retention): Store {
  return {
    records: durableRecords(stub, retention),
    keys: {
      list: () => stub().listKeys(),
      add: (key) => stub().addKey(key),
      revoke: (name, time) => stub().revokeKey(name, time),
    },
    admit: (key, perMinute) => stub().admit(key, perMinute),
    reserve: (reservation, limits) => stub().reserve(reservation, limits),
    // The reply does not wait for this, and the Worker would otherwise end with the reply.
    settle: async (requestId, row) => waitUntil(stub().settle(requestId, row)),
    usage: (day) => stub().usage(day),
    spentBy: (keys) => stub().spentBy(keys),
  }
}
