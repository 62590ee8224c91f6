import type * as Sdk from "@anthropic-ai/sdk/resources/messages"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { InternalRequest, Message, Tool } from "../../internal/request.js"
import { settingsIn, withoutRejected, writeSettings } from "../../internal/settings.js"
import type { ResolvedTarget } from "../../provider.js"
import { writeCacheHint } from "../../shared/cache-hint.js"
import { mergeTurns, splitSystem } from "../../shared/history.js"
import type { Capabilities } from "../../transform/capabilities.js"
import type { Unchanged } from "../../transform/fit/index.js"
import { willThink } from "../../transform/fit/thinking.js"
import { unsaid } from "../../transform/fit/unsaid.js"
import { hasAsyncTools } from "../../transform/pair-calls.js"
import type { Quirks } from "../../transform/quirks.js"
import { unlessBlank } from "../../util/json.js"
import { verbatim } from "../../util/vendor-types.js"
import type { WireCall } from "../../wire.js"
import { ANTHROPIC, SETTING_NAMES, VENDOR, VERSION_HEADER } from "../protocol.js"
import type { RequestBody, RequestMessage } from "../types.js"
import { takesMedia, writeBlocks } from "./write-blocks.js"
import { limitCacheMarks } from "./write-cache-marks.js"
import { fitSampling, MIN_BUDGET, planThinking } from "./write-thinking.js"

/** Another server of this protocol may take more than Anthropic does, and only a client of the protocol would know. */
function followsVendor({ issuer }: ResolvedTarget, { protocol }: InternalRequest): boolean {
  return issuer === VENDOR || protocol !== ANTHROPIC
}

export function quirks(target: ResolvedTarget, request: InternalRequest): Quirks {
  if (!followsVendor(target, request)) return { json_mode: false }
  const { reasoning, format, protocol } = request
  const budgeted = (target.quirks.thinking ?? (reasoning?.budget ? "budget" : "effort")) === "budget"
  return {
    json_mode: false,
    schemas: target.issuer === VENDOR ? "anthropic" : "any",
    max_temperature: 1,
    min_budget: MIN_BUDGET,
    forced_tools: budgeted ? "without_thinking" : "always",
    blank_text: false,
    prefill: format?.type !== "schema" && !willThink(reasoning, target.quirks, protocol === ANTHROPIC),
  }
}

export function capabilities({ issuer, quirks }: ResolvedTarget, request: InternalRequest): Capabilities {
  const sameProtocol = request.protocol === ANTHROPIC
  return {
    protocol: ANTHROPIC,
    issuer,
    settings: ["maxTokens", "user", ...settingsIn(withoutRejected(SETTING_NAMES, quirks))],
    toolName: /^[\w-]{1,128}$/,
    toolIds: quirks.tool_ids ?? "plain",
    seals: ["signature", "redacted"],
    // Anthropic refuses unsigned thinking. Other servers of its protocol accept it.
    reasoning: issuer === VENDOR ? "sealed" : "any",
    media: takesMedia,
    pairedCalls: sameProtocol && hasAsyncTools(request) ? undefined : "adjacent",
    userFirst: !sameProtocol || request.messages.every(({ role }) => role === "system"),
    lateSystem: quirks.late_system ?? sameProtocol,
    mediaInResults: true,
    errorResults: true,
    strictTools: true,
    serialCalls: true,
    cacheHints: true,
  }
}

function writeTool(tool: Tool): Sdk.Tool {
  if (tool.type === "native") return verbatim(tool.value)
  const { parameters, strict } =
    tool.type === "function" ? tool : { parameters: undefined, strict: undefined }
  const wire: Sdk.Tool = {
    name: tool.name,
    description: tool.description,
    input_schema: parameters?.type ? verbatim(parameters) : { type: "object", ...parameters },
    strict,
    ...writeCacheHint(tool.cache, "cache_control"),
  }
  return withExtra(ANTHROPIC, wire, tool.extra)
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
  const messages = turns.flatMap(({ role, parts, path, extra }) => {
    const content = writeBlocks(parts, path, losses)
    return content.length > 0 ? [withExtra<RequestMessage>(ANTHROPIC, { role, content }, extra)] : []
  })
  // Anthropic refuses to continue text that ends in white space.
  const end = messages.at(-1)?.role === "assistant" ? messages.at(-1)?.content.at(-1) : undefined
  if (end?.type === "text") end.text = end.text.trimEnd()
  return messages
}

export function writeRequest(
  request: InternalRequest,
  target: ResolvedTarget,
  losses: Losses,
  unchanged: Unchanged,
): WireCall {
  const { format, extra } = request
  const [system, turns] = splitSystem(request.messages)
  const plan = planThinking(request, target, unchanged, losses)
  const sameOutput = plan.verbatim && unchanged.format
  const body: RequestBody = {
    model: target.model,
    max_tokens: plan.maxTokens,
    system: unlessBlank(system.flatMap(({ parts, path }) => writeBlocks(parts, path, losses))),
    messages: writeMessages(request.protocol === ANTHROPIC ? turns : mergeTurns(turns), losses),
    tools: unlessBlank(request.tools.map(writeTool)),
    tool_choice: writeToolChoice(request),
    ...writeSettings(
      followsVendor(target, request) ? fitSampling(request, plan, target.quirks, losses) : request.settings,
      SETTING_NAMES,
    ),
    thinking: plan.thinking,
    output_config: sameOutput
      ? undefined
      : unlessBlank<Sdk.OutputConfig>({
          effort: plan.effort,
          format: format?.type === "schema" ? { type: "json_schema", schema: format.schema } : undefined,
        }),
    metadata: unlessBlank<Sdk.Metadata>({ user_id: request.settings.user }),
    ...writeCacheHint(request.cache, "cache_control"),
    stream: request.delivery.stream || undefined,
  }
  const own = unsaid(extra, {
    thinking: !plan.verbatim,
    output_config: !sameOutput,
    output_format: !sameOutput,
  })
  return {
    path: "/v1/messages",
    headers: { ...VERSION_HEADER, ...request.headers },
    body: limitCacheMarks(withExtra<RequestBody>(ANTHROPIC, body, own), losses),
  }
}
