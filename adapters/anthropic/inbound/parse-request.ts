import { extraOf, unmodelled } from "../../internal/extra.js"
import { mergeReasoning, reasoningFromEffort } from "../../internal/reasoning.js"
import type { InternalRequest, Message } from "../../internal/request.js"
import { readSettings, tokenCap } from "../../internal/settings.js"
import { spelling } from "../../internal/spelling.js"
import { readCacheHint } from "../../shared/cache-hint.js"
import { isVsCode } from "../../shared/user-agents.js"
import { omit, unlessBlank } from "../../util/json.js"
import { check, checkOptional } from "../../util/validate.js"
import { passHeaders, type WireRequest } from "../../wire.js"
import { ANTHROPIC, SETTING_NAMES } from "../protocol.js"
import { applyOwnSummary, parseContextEdits } from "./compaction.js"
import { isolateBillingLine, parseBlocks } from "./parse-blocks.js"
import { applyToolChanges, parseTool } from "./parse-tools.js"
import { messageSchema, requestSchema, toolChoiceSchema } from "./schema.js"

function parseMessage(value: unknown, index: number): Message {
  const path = `messages[${index}]`
  const { role, content } = check(messageSchema, value, path)
  const extra = extraOf(ANTHROPIC, unmodelled(value, messageSchema))
  return { role, parts: parseBlocks(content, `${path}.content`), path, extra }
}

export function parseRequest(request: WireRequest): InternalRequest {
  const wire = check(requestSchema, request.body)
  const { thinking, output_format, cache_control } = wire
  const { output_config = {}, metadata = {} } = wire
  const { effort } = output_config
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
  const settings = readSettings(wire, SETTING_NAMES)
  settings.maxTokens = tokenCap(wire.max_tokens)
  settings.user = metadata.user_id
  const reasoning = mergeReasoning(
    thinking && { enabled: thinking.type !== "disabled", budget: thinking.budget_tokens },
    { effort: reasoningFromEffort(effort)?.effort },
  )
  const schema = (output_config.format ?? output_format)?.schema
  const format = schema && { type: "schema" as const, schema }
  const cache = readCacheHint(cache_control)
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
    settings,
    reasoning,
    format,
    cache,
    contextEdits: parseContextEdits(wire, messages),
    delivery: {
      stream: wire.stream ?? false,
      dropsThinking: isVsCode(request) || undefined,
    },
    headers: passHeaders(request, ["anthropic-beta", "anthropic-version"]),
    extra: extraOf(ANTHROPIC, unmodelled(wire, requestSchema), {
      nested: {
        output_config: omit(output_config, ["effort", "format"]),
        metadata: omit(metadata, ["user_id"]),
      },
      spellings: {
        reasoning: spelling({ thinking, effort }, reasoning),
        format: spelling({ format: output_config.format, output_format }, format),
        cache: spelling({ cache_control }, cache),
        // Anthropic applies the changes itself, so it gets the list from before them.
        tools: tools === declared ? undefined : spelling({ tools: wire.tools ?? [] }, tools),
      },
    }),
  }
}
