import { extraOf } from "../../internal/extra.js"
import { mergeReasoning, reasoningFromEffort } from "../../internal/reasoning.js"
import type { InternalRequest, Message } from "../../internal/request.js"
import { readSettings, tokenCap } from "../../internal/settings.js"
import { readCacheHint } from "../../shared/cache-hint.js"
import { isVsCode } from "../../shared/user-agents.js"
import { copyWith } from "../../util/copy-with.js"
import { omit, unlessBlank } from "../../util/json.js"
import { check, checkOptional } from "../../util/validate.js"
import { passHeaders, type WireRequest } from "../../wire.js"
import { ANTHROPIC, SETTING_NAMES } from "../protocol.js"
import { applyOwnSummary, parseContextEdits } from "./compaction.js"
import { isolateBillingLine, parseBlocks } from "./parse-blocks.js"
import { applyToolChanges, parseTool } from "./parse-tools.js"
import { messageSchema, requestSchema, toolChoiceSchema } from "./schema.js"

const MODELLED = Object.keys(requestSchema.shape)

function parseMessage(value: unknown, index: number): Message {
  const path = `messages[${index}]`
  const { role, content, ...fields } = check(messageSchema, value, path)
  return { role, parts: parseBlocks(content, `${path}.content`), path, extra: extraOf(ANTHROPIC, fields) }
}

export function parseRequest(request: WireRequest): InternalRequest {
  const wire = check(requestSchema, request.body)
  const { thinking, output_format, cache_control } = wire
  const { effort, format = output_format, ...outputConfig } = wire.output_config ?? {}
  const { user_id, ...metadata } = wire.metadata ?? {}
  const system = parseBlocks(wire.system || undefined, "system").flatMap(isolateBillingLine)
  const history: Message[] = [
    ...(system.length > 0 ? [{ role: "system", parts: system, path: "system" } as const] : []),
    ...wire.messages.map(parseMessage),
  ]
  const declared = (wire.tools ?? []).map((tool, at) => parseTool(tool, `tools[${at}]`))
  const tools = applyToolChanges(declared, history)
  const messages = applyOwnSummary(history)
  const choice =
    tools.length > 0 ? checkOptional(toolChoiceSchema, wire.tool_choice, "tool_choice") : undefined
  return {
    protocol: ANTHROPIC,
    model: unlessBlank(wire.model),
    messages,
    tools,
    toolChoice:
      choice?.type === "tool"
        ? { type: "tool", name: choice.name }
        : choice && { type: choice.type === "any" ? "required" : choice.type },
    parallelToolCalls:
      choice?.disable_parallel_tool_use === undefined ? undefined : !choice.disable_parallel_tool_use,
    settings: copyWith(readSettings(wire, SETTING_NAMES), {
      maxTokens: tokenCap(wire.max_tokens),
      user: user_id,
    }),
    reasoning: mergeReasoning(
      thinking && { enabled: thinking.type !== "disabled", budget: thinking.budget_tokens },
      { effort: reasoningFromEffort(effort)?.effort },
    ),
    format: format && { type: "schema", schema: format.schema },
    cache: readCacheHint(cache_control),
    contextEdits: parseContextEdits(wire, messages),
    delivery: {
      stream: wire.stream ?? false,
      dropsThinking: isVsCode(request) || undefined,
    },
    headers: passHeaders(request, ["anthropic-beta", "anthropic-version"]),
    extra: extraOf(ANTHROPIC, omit(wire, MODELLED), {
      nested: { output_config: outputConfig, metadata },
      said: {
        thinking,
        output_config: wire.output_config,
        output_format,
        cache_control,
        // Anthropic applies the changes itself.
        tools: tools === declared ? undefined : (wire.tools ?? []),
      },
    }),
  }
}
