import type { InternalRequest } from "../../../adapters/internal/request.js"
import { SETTINGS, type Setting } from "../../../adapters/internal/settings.js"
import { withoutSaid } from "../../../adapters/internal/without-said.js"
import type { PinnedSettings } from "../../config/pinned.js"
import type { Stage } from "../stage.js"

type Field = Setting | "reasoning" | "format" | "parallelToolCalls"

/** Other names than its label under which a protocol keeps the client's own spelling of a field. */
const SPELLINGS: Partial<Record<Field, string[]>> = {
  maxTokens: ["max_completion_tokens"],
  logprobs: ["top_logprobs"],
  reasoning: ["reasoning", "reasoning_effort", "thinking", "enable_thinking", "think", "output_config"],
  format: ["text", "output_format", "output_config"],
}
/** Gemini keeps all its settings in one field. */
const ALL_SETTINGS = "generationConfig"

/** Applies a model's `defaults` and `overrides`. It follows `fallback`, so each model gets its own. */
export const pin: Stage = (next) => (request, context) => {
  const { pinned } = context.chain.first
  if (!pinned) return next(request, context)
  return next(withPinned(withPinned(request, pinned.defaults, false), pinned.overrides, true), context)
}

function withPinned(
  request: InternalRequest,
  pinned: PinnedSettings | undefined,
  wins: boolean,
): InternalRequest {
  if (!pinned) return request
  const changed: Field[] = []
  function choose<Value>(field: Field, own: Value | undefined, ours: Value | undefined): Value | undefined {
    if (ours === undefined || (own !== undefined && !wins)) return own
    changed.push(field)
    return ours
  }
  const settings = { ...request.settings }
  for (const setting of Object.keys(pinned.settings) as Setting[])
    Object.assign(settings, {
      [setting]: choose<unknown>(setting, settings[setting], pinned.settings[setting]),
    })
  // Template variables are independent of each other, so they are pinned one by one.
  const [own, ours] = [request.settings.templateArguments, pinned.settings.templateArguments]
  if (own && ours) settings.templateArguments = wins ? { ...own, ...ours } : { ...ours, ...own }
  const fields = {
    settings,
    reasoning: choose("reasoning", request.reasoning, pinned.reasoning),
    format: choose("format", request.format, pinned.format),
    parallelToolCalls: choose("parallelToolCalls", request.parallelToolCalls, pinned.parallelToolCalls),
  }
  const spellings = changed.flatMap((field) => [
    ALL_SETTINGS,
    ...(SPELLINGS[field] ?? []),
    ...(field in SETTINGS ? [SETTINGS[field as Setting].label] : []),
  ])
  return { ...request, ...fields, extra: withoutSaid(request.extra, spellings) }
}
