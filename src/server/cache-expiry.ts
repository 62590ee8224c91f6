import { messageOf } from "../../adapters/internal/errors.js"
import type { Config } from "../config/config.js"
import { type CacheSettings, prune } from "../engine/cache/files.js"
import { folders } from "./home.js"
import { say } from "./terminal.js"

const SWEEP_MS = 60 * 60_000

export function cacheSettings({ cache }: Config): CacheSettings {
  return { folder: folders.cache(), maxBytes: cache.max_gb * 1e9, maxAgeMs: cache.max_days * 86_400_000 }
}

/** Prunes the prefix cache now and every hour, so that old prompts are deleted even if no model is ever loaded. */
export function keepCachePruned(currentConfig: () => Config): void {
  function sweep(): void {
    prune(cacheSettings(currentConfig())).catch((error: unknown) =>
      say(`The prefix cache could not be pruned: ${messageOf(error)}`),
    )
  }
  sweep()
  setInterval(sweep, SWEEP_MS).unref()
}
