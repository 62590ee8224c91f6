import type { ServerConfig } from "../config/schema.js"
import { DAY_MS } from "./usage.js"

/** How long records live, and how much room they may take together. */
export interface Retention {
  lifetimeMs: number
  maxBytes: number
}

/** What a store goes by until it has been told the configuration's. */
export const KEEP_ALL: Retention = {
  lifetimeMs: Number.POSITIVE_INFINITY,
  maxBytes: Number.POSITIVE_INFINITY,
}

export function retentionOf({ response_days, response_gb }: ServerConfig): Retention {
  return { lifetimeMs: response_days * DAY_MS, maxBytes: response_gb * 1e9 }
}

/** What a sweep knows of a record. */
export interface RecordEntry {
  key: string
  parent?: string
  bytes: number
  /** In milliseconds since 1970. It is in the past for a record that was deleted. */
  expires: number
}

/** A store over its cap is cut to this share of it, so that the next write does not start another sweep. */
const AFTER_TRIM = 0.9

/**
 * Mark and sweep. It keeps the live records and their ancestors, the newest first, while they fit.
 * `remove` lists children before their parents, so a sweep that is cut short leaves no record without its history.
 */
export function planSweep(
  entries: readonly RecordEntry[],
  maxBytes: number,
  now: number,
): { remove: string[]; keptBytes: number } {
  const byKey = new Map(entries.map((entry) => [entry.key, entry]))
  const newestFirst = entries.toSorted((a, b) => b.expires - a.expires)
  /** The record and its ancestors, up to the first that is in `known`. */
  function lineageOf(entry: RecordEntry | undefined, known: ReadonlySet<string>): RecordEntry[] {
    const lineage: RecordEntry[] = []
    for (let at = entry; at && !known.has(at.key); at = byKey.get(at.parent ?? "")) lineage.push(at)
    return lineage
  }
  function mark(room: number): { kept: Set<string>; keptBytes: number; full: boolean } {
    const kept = new Set<string>()
    let keptBytes = 0
    for (const entry of newestFirst.filter(({ expires }) => expires > now)) {
      const lineage = lineageOf(entry, kept)
      const bytes = lineage.reduce((sum, one) => sum + one.bytes, 0)
      // A record that is too large by itself must not push all the others out.
      if (bytes > room) continue
      if (keptBytes + bytes > room) return { kept, keptBytes, full: true }
      keptBytes += bytes
      for (const { key } of lineage) kept.add(key)
    }
    return { kept, keptBytes, full: false }
  }
  const whole = mark(maxBytes)
  const { kept: seen, keptBytes } = whole.full ? mark(maxBytes * AFTER_TRIM) : whole
  const parentsFirst: string[] = []
  for (const entry of entries) {
    for (const { key } of lineageOf(entry, seen).reverse()) {
      seen.add(key)
      parentsFirst.push(key)
    }
  }
  return { remove: parentsFirst.reverse(), keptBytes }
}

export function tooLargeToKeep(): Error {
  return new Error("it is larger than server.response_gb allows")
}
