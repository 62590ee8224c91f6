import { joinText } from "../../adapters/internal/parts.js"
import type { InternalRequest } from "../../adapters/internal/request.js"
import { splitSystem } from "../../adapters/shared/history.js"
import { hashOf } from "../util/rendezvous.js"

/** Enough characters to tell prompts apart. An agent's own task is at the end of its first message. */
const SAMPLE = 2000

/**
 * OpenAI sends requests that share a `prompt_cache_key` to the machine that has their prefix. An agent's
 * conversation gets a key of its own. Other requests share one if they share a system prompt.
 */
export function withCacheKey(request: InternalRequest, caller: string): InternalRequest {
  if (request.settings.cacheKey !== undefined || request.prompt) return request
  const [[system], [opening]] = splitSystem(request.messages)
  const shared = system && request.tools.length === 0
  const mark = shared
    ? joinText(system.parts).slice(0, SAMPLE)
    : joinText(opening?.parts ?? []).slice(-SAMPLE)
  const cacheKey = `dragoman-${hashOf(mark, hashOf(caller)).toString(16)}`
  return { ...request, settings: { ...request.settings, cacheKey } }
}
