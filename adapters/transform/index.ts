import type { Losses } from "../internal/losses.js"
import type { InternalRequest } from "../internal/request.js"
import { SETTINGS, type Setting, type Settings } from "../internal/settings.js"
import { isBlank } from "../util/json.js"
import type { Capabilities } from "./capabilities.js"
import { HistoryFitter } from "./history.js"
import { reportExtra } from "./report-extra.js"
import { ToolNames } from "./tool-names.js"
import { fitTools } from "./tools.js"

function fitSettings(settings: Settings, can: Capabilities, losses: Losses): Settings {
  const fitted = { ...settings }
  for (const setting of Object.keys(settings) as Setting[]) {
    if (can.settings.includes(setting)) continue
    const { label, hint, neutral } = SETTINGS[setting]
    if (!isBlank(settings[setting]) && !neutral?.includes(settings[setting])) {
      losses.add(label, hint ? "ignored" : "dropped", "unsupported-setting")
    }
    fitted[setting] = undefined
  }
  return fitted
}

/**
 * The one pass between a caller and a target. What comes out holds only what the target can take, under
 * names and ids that it accepts; everything else has been reported.
 */
export function transformRequest(
  request: InternalRequest,
  can: Capabilities,
  losses: Losses,
): InternalRequest {
  const names = new ToolNames(request.tools, can)
  reportExtra(request.extra, "", can.protocol, losses)
  if (request.cache && !can.cacheHints) losses.add("cache_control", "ignored", "cache-hint")
  const toolFields = fitTools(request, names, can, losses)
  return {
    ...request,
    ...toolFields,
    messages: new HistoryFitter(names, toolFields.tools, can, losses).fit(request.messages),
    settings: fitSettings(request.settings, can, losses),
    headers: request.protocol === can.protocol ? request.headers : undefined,
  }
}
