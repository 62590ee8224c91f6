import type { CacheHint } from "../internal/parts.js"
import type { Quirks } from "../transform/quirks.js"
import { isObject, type JsonObject } from "../util/json.js"

/** Reads Anthropic's `cache_control` or OpenAI's `prompt_cache_breakpoint`. */
export function readCacheHint(mark: unknown): CacheHint | undefined {
  if (!isObject(mark)) return undefined
  return typeof mark.ttl === "string" ? { ttl: mark.ttl } : {}
}

export function writeCacheHint(
  hint: CacheHint | undefined,
  style: Quirks["cache_hints"],
): JsonObject | undefined {
  if (hint && style === "cache_control") return { cache_control: { type: "ephemeral", ttl: hint.ttl } }
  if (hint && style === "breakpoint") return { prompt_cache_breakpoint: { mode: "explicit" } }
  return undefined
}
