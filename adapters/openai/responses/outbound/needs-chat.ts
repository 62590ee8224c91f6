import type { InternalRequest } from "../../../internal/request.js"
import { hasEffect, SETTINGS, type Setting } from "../../../internal/settings.js"
import type { Quirks } from "../../../transform/quirks.js"
import { RESPONSES } from "../protocol.js"

const ONLY_IN_CHAT: Setting[] = [
  "stop",
  "seed",
  "choices",
  "presencePenalty",
  "frequencyPenalty",
  "logitBias",
]

/**
 * Whether a request has a setting that the model takes, but only on Chat's route. A thinking model with tools stays
 * on Responses all the same: on Chat's route it loses its reasoning between calls, and the newer ones refuse.
 */
export function needsChat(
  { protocol, settings, tools }: InternalRequest,
  { rejects, thinks }: Quirks,
): boolean {
  if (protocol === RESPONSES || (tools.length > 0 && (thinks ?? "never") !== "never")) return false
  return ONLY_IN_CHAT.some(
    (setting) => hasEffect(settings, setting) && !rejects?.includes(SETTINGS[setting].label),
  )
}
