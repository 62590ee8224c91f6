import type { InternalRequest } from "../../../adapters/internal/request.js"
import { SETTINGS, type Setting } from "../../../adapters/internal/settings.js"
import { unsaid } from "../../../adapters/transform/fit/unsaid.js"
import { lookup } from "../../../adapters/util/json.js"
import type { PinnedSettings } from "../../config/pinned.js"
import type { Stage } from "../stage.js"

type Field = Setting | "reasoning" | "format" | "parallelToolCalls"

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
  const set = Object.fromEntries(changed.map((field) => [field, true]))
  // The client's extension fields, such as `top_k`, are kept as it wrote them, and would replace ours.
  const labels = changed.flatMap((field) => lookup(SETTINGS, field)?.label ?? [])
  const extra = unsaid(request.extra, Object.fromEntries(labels.map((label) => [label, true])))
  return { ...request, ...fields, extra, rewritten: { ...request.rewritten, ...set } }
}
