import { addKeyTo, type KeyStore, revokeKeyIn, type StoredKey } from "./keys.js"
import { LocalStore, type UsageLog } from "./local-store.js"
import { MemoryRecords } from "./memory-records.js"
import type { Retention } from "./retention.js"
import { addUsage, dayOf, type UsageRow } from "./usage.js"

function memoryKeys(): KeyStore {
  const keys: StoredKey[] = []
  return {
    list: async () => keys,
    add: async (key) => addKeyTo(keys, key),
    revoke: async (name, time) => revokeKeyIn(keys, name, time),
  }
}

function memoryUsage(): UsageLog {
  const days = new Map<string, UsageRow[]>()
  function rowsOf(day: string): UsageRow[] {
    const rows = days.get(day) ?? []
    days.set(day, rows)
    return rows
  }
  return { add: async (row) => addUsage(rowsOf(dayOf(Date.now())), row), rows: async (day) => rowsOf(day) }
}

/** For an app that is mounted in someone else's: nothing outlives the process. */
export class MemoryStore extends LocalStore {
  constructor(retention: Retention) {
    super(new MemoryRecords(retention), memoryKeys(), memoryUsage())
  }
}
