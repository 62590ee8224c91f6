import type * as Sdk from "@anthropic-ai/sdk/resources/messages"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { InternalRequest, Tool } from "../../internal/request.js"
import { settingsIn, withoutRejected, writeSettings } from "../../internal/settings.js"
import type { ResolvedTarget } from "../../provider.js"
import { writeCacheHint } from "../../shared/cache-hint.js"
import { mergeTurns, splitSystem } from "../../shared/history.js"
import type { Capabilities } from "../../transform/capabilities.js"
import { unlessBlank } from "../../util/json.js"
import { verbatim } from "../../util/vendor-types.js"
import type { WireCall } from "../../wire.js"
import { ANTHROPIC, SETTING_NAMES, VENDOR, VERSION_HEADER } from "../protocol.js"
import type { RequestBody, RequestMessage } from "../types.js"
import { takesMedia, writeBlocks } from "./write-blocks.js"
import { DEFAULT_MAX_TOKENS, type ThinkingPlan, transformThinking } from "./write-thinking.js"

export function capabilities({ issuer, quirks }: ResolvedTarget, request: InternalRequest): Capabilities {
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
    lateSystem: quirks.late_system ?? request.protocol === ANTHROPIC,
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

export function writeRequest(
  request: InternalRequest,
  { model, quirks }: ResolvedTarget,
  losses: Losses,
): WireCall {
  const sameProtocol = request.protocol === ANTHROPIC
  const [system, turns] = splitSystem(request.messages)
  // An Anthropic client's thinking and output settings are written back unchanged, from the extra.
  const plan: ThinkingPlan = sameProtocol
    ? { settings: request.settings }
    : transformThinking(request, quirks, losses)
  const { format } = sameProtocol ? { format: undefined } : request
  if (format?.type === "json") losses.add("response_format", "dropped", "unsupported-setting")
  const body: RequestBody = {
    model,
    max_tokens: plan.settings.maxTokens ?? DEFAULT_MAX_TOKENS,
    system: unlessBlank(system.flatMap(({ parts, path }) => writeBlocks(parts, path, losses))),
    messages: (sameProtocol ? turns : mergeTurns(turns)).flatMap(({ role, parts, path, extra }) => {
      const content = writeBlocks(parts, path, losses)
      return content.length > 0 ? [withExtra<RequestMessage>(ANTHROPIC, { role, content }, extra)] : []
    }),
    tools: unlessBlank(request.tools.map(writeTool)),
    tool_choice: writeToolChoice(request),
    ...writeSettings(plan.settings, SETTING_NAMES),
    thinking: plan.thinking,
    output_config: unlessBlank<Sdk.OutputConfig>({
      effort: plan.effort,
      format: format?.type === "schema" ? { type: "json_schema", schema: format.schema } : undefined,
    }),
    metadata: unlessBlank<Sdk.Metadata>({ user_id: request.settings.user }),
    ...writeCacheHint(request.cache, "cache_control"),
    stream: request.delivery.stream || undefined,
  }
  return {
    path: "/v1/messages",
    headers: { ...VERSION_HEADER, ...request.headers },
    body: withExtra<RequestBody>(ANTHROPIC, body, request.extra),
  }
}
