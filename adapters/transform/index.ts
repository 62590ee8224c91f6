import { isNativeTo } from "../gemini/interactions/protocol.js"
import type { Losses } from "../internal/losses.js"
import type { InternalRequest } from "../internal/request.js"
import { copyWith } from "../util/copy-with.js"
import { assertTurnReadable } from "./context/current-turn.js"
import { assertResolvable, fieldReferences } from "./context/references.js"
import { unpackMessages } from "./context/unpack.js"
import { HistoryTransformer } from "./history.js"
import { pairCalls } from "./pair-calls.js"
import { type ModelRules, takesCacheMarks } from "./quirks.js"
import { reportExtra } from "./report-extra.js"
import { ToolNames } from "./tool-names.js"
import { transformTools } from "./tools.js"
import { repairTurnOrder } from "./turn-order.js"

/**
 * Adapts a request's messages and tools to a model. The result holds only what the model takes, with tool names and
 * ids that it takes. Everything else is reported in `losses`, except for lost context, for which it throws.
 */
export function transformRequest(
  request: InternalRequest,
  rules: ModelRules,
  losses: Losses,
): InternalRequest {
  for (const reference of fieldReferences(request.extra)) assertResolvable(reference, rules)
  const isNative = isNativeTo(request.protocol, rules.protocol)
  const messages = isNative ? request.messages : unpackMessages(request.messages, rules.protocol)
  assertTurnReadable(messages, rules)
  const names = new ToolNames(request.tools, rules)
  reportExtra(request.extra, "", rules.protocol, losses)
  if (request.cache && !takesCacheMarks(rules)) losses.add("cache_control", "ignored", "cache-hint")
  const { tools, toolChoice, parallelToolCalls } = transformTools(request, names, rules, losses)
  const paired = pairCalls(messages, rules, losses)
  const history = new HistoryTransformer(names, tools, rules, losses, isNative).transform(paired)
  return copyWith(request, {
    messages: request.prompt ? history : repairTurnOrder(history, rules, losses),
    tools,
    toolChoice,
    parallelToolCalls,
    headers: request.protocol === rules.protocol ? request.headers : undefined,
  })
}
