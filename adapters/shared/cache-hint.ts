import type { CacheControlEphemeral } from "@anthropic-ai/sdk/resources/messages"
import type { ChatCompletionContentPartText } from "openai/resources/chat/completions"
import type { Extra, Protocol } from "../internal/extra.js"
import type { CacheHint } from "../internal/parts.js"
import { replay } from "../internal/spelling.js"
import type { Quirks } from "../transform/quirks.js"
import { assignDefined } from "../util/copy-with.js"
import { isObject } from "../util/json.js"
import { verbatim } from "../util/vendor-types.js"

/** Reads Anthropic's `cache_control` or OpenAI's `prompt_cache_breakpoint`. */
export function readCacheHint(mark: unknown): CacheHint | undefined {
  if (!isObject(mark)) return undefined
  return typeof mark.ttl === "string" ? { ttl: mark.ttl } : {}
}

/** The field that marks a block as the end of a prefix to cache, in Anthropic's style or in OpenAI's. */
export type CacheMark = { cache_control?: CacheControlEphemeral } & Pick<
  ChatCompletionContentPartText,
  "prompt_cache_breakpoint"
>

function writeCacheHint(hint: CacheHint, style: Quirks["cache_hints"]): CacheMark | undefined {
  if (style === "cache_control") return { cache_control: { type: "ephemeral", ttl: verbatim(hint.ttl) } }
  if (style === "breakpoint") return { prompt_cache_breakpoint: { mode: "explicit" } }
  return undefined
}

/** Adds a part's or a tool's cache mark to its wire object, as the client wrote it if the provider can be sent that. */
export function addCacheMark<Wire extends object>(
  protocol: Protocol,
  wire: Wire,
  { cache, extra }: { cache?: CacheHint; extra?: Extra },
  { cache_hints, known_fields }: Quirks,
): Wire {
  if (!cache) return wire
  const own = known_fields ? undefined : replay(protocol, extra, "cache", cache)
  return assignDefined(assignDefined(wire, writeCacheHint(cache, cache_hints)), own)
}
