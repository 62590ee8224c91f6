import type { Losses } from "../internal/losses.js"
import type { InternalRequest } from "../internal/request.js"
import { dropSetting, type Setting, type Settings } from "../internal/settings.js"
import type { Capabilities } from "./capabilities.js"
import { HistoryTransformer } from "./history.js"
import { pairCalls } from "./pair-calls.js"
import { reportExtra } from "./report-extra.js"
import { ToolNames } from "./tool-names.js"
import { transformTools } from "./tools.js"
import { repairTurnOrder } from "./turn-order.js"

function transformSettings(settings: Settings, capabilities: Capabilities, losses: Losses): Settings {
  const transformed = { ...settings }
  for (const setting of Object.keys(settings) as Setting[]) {
    if (!capabilities.settings.includes(setting)) dropSetting(transformed, setting, losses)
  }
  return transformed
}

/**
 * Adapts a client's request to a target. The result holds only what the target accepts, with tool names and
 * ids that it accepts. Everything else is reported in `losses`.
 */
export function transformRequest(
  request: InternalRequest,
  capabilities: Capabilities,
  losses: Losses,
): InternalRequest {
  const names = new ToolNames(request.tools, capabilities)
  reportExtra(request.extra, "", capabilities.protocol, losses)
  if (request.cache && !capabilities.cacheHints) losses.add("cache_control", "ignored", "cache-hint")
  const toolFields = transformTools(request, names, capabilities, losses)
  const { pairedCalls } = capabilities
  const paired = pairedCalls ? pairCalls(request.messages, pairedCalls, losses) : request.messages
  const history = new HistoryTransformer(names, toolFields.tools, capabilities, losses).transform(paired)
  return {
    ...request,
    ...toolFields,
    messages: request.prompt ? history : repairTurnOrder(history, capabilities, losses),
    settings: transformSettings(request.settings, capabilities, losses),
    headers: request.protocol === capabilities.protocol ? request.headers : undefined,
  }
}
