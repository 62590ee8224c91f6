import { withConfiguredSettings } from "../../config/configured-settings.js"
import type { Stage } from "../stage.js"

/** Applies a model's `defaults` and `overrides`. It follows `fallback`, so each model gets its own. */
export const pin: Stage = (next) => (request, context) => {
  const { pinned } = context.chain.first
  return next(pinned ? withConfiguredSettings(request, pinned) : request, context)
}
