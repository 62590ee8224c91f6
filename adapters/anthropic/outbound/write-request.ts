import type * as Sdk from "@anthropic-ai/sdk/resources/messages"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { InternalRequest, Message, Tool } from "../../internal/request.js"
import { type SettingNames, writeSettings } from "../../internal/settings.js"
import { replay } from "../../internal/spelling.js"
import type { ResolvedTarget } from "../../provider.js"
import { mergeTurns, splitSystem } from "../../shared/history.js"
import { CLAUDE_IMAGES } from "../../shared/image-limits.js"
import { willThink } from "../../transform/fit/thinking.js"
import { hasAsyncTools } from "../../transform/pair-calls.js"
import { type ModelRules, type Quirks, withQuirks } from "../../transform/quirks.js"
import { assignDefined } from "../../util/copy-with.js"
import { asList, unlessBlank } from "../../util/json.js"
import { verbatim } from "../../util/vendor-types.js"
import type { WireCall } from "../../wire.js"
import { ANTHROPIC, SETTING_NAMES, VENDOR, VERSION_HEADER } from "../protocol.js"
import type { RequestBody, RequestMessage } from "../types.js"
import { complete, hasFormatFor, writeBlocks } from "./write-blocks.js"
import { limitCacheMarks } from "./write-cache-marks.js"
import { fitSampling, MIN_BUDGET, planThinking } from "./write-thinking.js"

const SETTING_FIELDS: SettingNames = { ...SETTING_NAMES, maxTokens: "max_tokens", user: "metadata.user_id" }

/** Whether to apply Anthropic's limits. Another vendor's server may be laxer, so its own clients are not held to them. */
function followsVendor({ issuer }: ResolvedTarget, { protocol }: InternalRequest): boolean {
  return issuer === VENDOR || protocol !== ANTHROPIC
}

/** The quirks of a model that states none of its own. */
export function defaultQuirks(target: ResolvedTarget, request: InternalRequest): Quirks {
  if (!followsVendor(target, request)) return { json_mode: false }
  const { reasoning, format, protocol } = request
  const budgeted = (target.quirks.thinking ?? (reasoning?.budget ? "budget" : "effort")) === "budget"
  const quirks: Quirks = {
    json_mode: false,
    schemas: target.issuer === VENDOR ? "anthropic" : "any",
    max_temperature: 1,
    min_budget: MIN_BUDGET,
    forced_tools: budgeted ? "without_thinking" : "always",
    blank_text: false,
    prefill: format?.type !== "schema" && !willThink(reasoning, target.quirks, protocol === ANTHROPIC),
  }
  return target.issuer === VENDOR ? Object.assign(quirks, CLAUDE_IMAGES) : quirks
}

export function rules(target: ResolvedTarget, request: InternalRequest): ModelRules {
  const { issuer, quirks } = target
  const sameProtocol = request.protocol === ANTHROPIC
  const own: ModelRules = {
    protocol: ANTHROPIC,
    issuer,
    seals: ["signature", "redacted"],
    settingField: (setting) => SETTING_FIELDS[setting],
    optional_fields: ["is_error", "strict", "parallel_tool_calls"],
    tool_name: /^[\w-]{1,128}$/,
    tool_ids: quirks.tool_ids ?? "plain",
    rich_tools: false,
    // Anthropic refuses unsigned thinking. Other servers of its protocol accept it.
    reasoning_history: issuer === VENDOR ? "none" : undefined,
    hasFormatFor,
    media_in_results: true,
    paired_calls: !(sameProtocol && hasAsyncTools(request)),
    adjacent_results: true,
    user_first: !sameProtocol || request.messages.every(({ role }) => role === "system") || undefined,
    late_system: quirks.late_system ?? sameProtocol,
    cache_hints: "cache_control",
  }
  return withQuirks(own, quirks, defaultQuirks(target, request))
}

function writeTool(tool: Tool): Sdk.Tool {
  if (tool.type === "native") return verbatim(tool.value)
  const { parameters, strict } = tool.type === "function" ? tool : {}
  const wire: Sdk.Tool = {
    name: tool.name,
    description: tool.description,
    input_schema: parameters?.type ? verbatim(parameters) : { type: "object", ...parameters },
    strict,
  }
  return complete(assignDefined(wire, replay(ANTHROPIC, tool.extra, "type", tool.type)), tool)
}

function writeToolChoice({ toolChoice, parallelToolCalls }: InternalRequest): Sdk.ToolChoice | undefined {
  if (toolChoice?.type === "none") return { type: "none" }
  if (!toolChoice && parallelToolCalls !== false) return undefined
  const serial = parallelToolCalls === undefined ? undefined : !parallelToolCalls
  if (toolChoice?.type === "tool")
    return { type: "tool", name: toolChoice.name, disable_parallel_tool_use: serial }
  return { type: toolChoice?.type === "required" ? "any" : "auto", disable_parallel_tool_use: serial }
}

function writeMessages(turns: readonly Message[], losses: Losses): RequestMessage[] {
  const messages: RequestMessage[] = []
  for (const { role, parts, path, extra } of turns) {
    const content = writeBlocks(parts, path, losses)
    if (content.length > 0) messages.push(withExtra<RequestMessage>(ANTHROPIC, { role, content }, extra))
  }
  // Anthropic refuses to continue text that ends in white space.
  const end = messages.at(-1)?.role === "assistant" ? messages.at(-1)?.content.at(-1) : undefined
  if (end?.type === "text") end.text = end.text.trimEnd()
  return messages
}

function writeFormat({ format }: InternalRequest): Sdk.OutputConfig["format"] {
  return format?.type === "schema" ? { type: "json_schema", schema: format.schema } : undefined
}

export function writeRequest(request: InternalRequest, target: ResolvedTarget, losses: Losses): WireCall {
  const { tools, extra } = request
  const [system, turns] = splitSystem(request.messages)
  const plan = planThinking(request, target, true, losses)
  const ownTools = replay(ANTHROPIC, extra, "tools", tools)
  const ownFormat = replay(ANTHROPIC, extra, "format", request.format)
  const body: RequestBody = {
    model: target.model,
    max_tokens: plan.maxTokens,
    system: unlessBlank(system.flatMap(({ parts, path }) => writeBlocks(parts, path, losses))),
    messages: writeMessages(request.protocol === ANTHROPIC ? turns : mergeTurns(turns), losses),
    // The client's list is copied, because `limitCacheMarks` may change it.
    tools: ownTools ? verbatim([...asList(ownTools.tools)]) : unlessBlank(tools.map(writeTool)),
    tool_choice: writeToolChoice(request),
    thinking: plan.thinking,
    output_config: unlessBlank<Sdk.OutputConfig>({
      effort: plan.effort,
      format: ownFormat ? verbatim(ownFormat.format) : writeFormat(request),
    }),
    metadata: unlessBlank<Sdk.Metadata>({ user_id: request.settings.user }),
    stream: request.delivery.stream || undefined,
  }
  const settings = followsVendor(target, request)
    ? fitSampling(request, plan, target.quirks, losses)
    : request.settings
  assignDefined(body, writeSettings(settings, SETTING_NAMES))
  assignDefined(body, { output_format: ownFormat?.output_format })
  return {
    path: "/v1/messages",
    headers: assignDefined({ ...VERSION_HEADER }, request.headers),
    body: limitCacheMarks(complete(body, request), losses),
  }
}
