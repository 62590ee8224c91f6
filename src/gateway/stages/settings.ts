import { withConfiguredSettings } from "../../config/configured-settings.js"
import type { Stage } from "../stage.js"

/** Applies a model's `defaults` and `overrides`. It follows `fallback`, so each model gets its own. */
export const settings: Stage = (next) => (request, context) => {
  const { configured } = context.chain.first
  return next(configured ? withConfiguredSettings(request, configured) : request, context)
}
