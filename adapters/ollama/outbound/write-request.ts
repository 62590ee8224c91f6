import { invalid } from "../../internal/errors.js"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import { joinReasoning, joinText, type Part, partsOf } from "../../internal/parts.js"
import { COMMON_EFFORTS, effortOf } from "../../internal/reasoning.js"
import type { InternalRequest, Message, RawPrompt } from "../../internal/request.js"
import { type SettingNames, writeSettings } from "../../internal/settings.js"
import { replay } from "../../internal/spelling.js"
import { writeTool } from "../../openai/shared/outbound/write-tool.js"
import type { Codec, ResolvedTarget } from "../../provider.js"
import { argumentsObject } from "../../shared/history.js"
import { type ModelRules, type Quirks, withQuirks } from "../../transform/quirks.js"
import { textInputs } from "../../transform/raw-prompt.js"
import { givenId } from "../../util/ids.js"
import { unlessBlank } from "../../util/json.js"
import { verbatim } from "../../util/vendor-types.js"
import { OLLAMA, OPTION_NAMES } from "../protocol.js"
import type { ChatFields, GenerateFields, RequestBody, ToolCall, WireMessage } from "../types.js"

const SETTING_FIELDS: SettingNames = { ...OPTION_NAMES, logprobs: "logprobs", keepAlive: "keep_alive" }

export function rules({ issuer, quirks }: ResolvedTarget): ModelRules {
  const own: ModelRules = {
    protocol: OLLAMA,
    issuer,
    seals: [],
    settingField: (setting) => SETTING_FIELDS[setting],
    optional_fields: [],
    tool_name: /^[\w.-]{1,128}$/,
    rich_tools: false,
    hasFormatFor: ({ kind, source }) =>
      kind === "image" && source.type === "base64" && source.mediaType !== "image/gif",
    cache_hints: "none",
  }
  return withQuirks(own, quirks, { forced_tools: "never", max_logprobs: 20 })
}

function imagesOf(parts: readonly Part[]): string[] | undefined {
  return unlessBlank(
    partsOf(parts, "media").flatMap(({ source }) => (source.type === "base64" ? [source.data] : [])),
  )
}

function writeMessage({ role, parts, path, extra }: Message, losses: Losses): WireMessage[] {
  const results = partsOf(parts, "tool-result").map(({ callId, name, content, extra }) =>
    withExtra<WireMessage>(
      OLLAMA,
      { role: "tool", content: joinText(content), tool_name: name, tool_call_id: givenId(callId) },
      extra,
    ),
  )
  if (results.length > 0 && results.length === parts.length) return results
  const calls = partsOf(parts, "tool-call").map(
    (call): ToolCall => ({
      id: givenId(call.id),
      function: { name: call.name, arguments: argumentsObject(call, path, losses) },
    }),
  )
  const message: WireMessage = {
    role,
    content: joinText(parts, role === "assistant" ? "" : undefined),
    thinking: unlessBlank(joinReasoning(parts)),
    images: imagesOf(parts),
    tool_calls: unlessBlank(calls),
  }
  return [...results, withExtra(OLLAMA, message, extra)]
}

function chatFields({ messages, tools, toolChoice }: InternalRequest, losses: Losses): ChatFields {
  // Ollama has no tool choice. The nearest equivalent is to offer no tools.
  const offered = toolChoice?.type === "none" ? [] : tools
  if (offered.length < tools.length) losses.add("tools", "ignored", "withheld-tools")
  return {
    messages: messages.flatMap((message) => writeMessage(message, losses)),
    tools: unlessBlank(offered.map((tool) => writeTool(tool, {}, OLLAMA))),
  }
}

function rawFields({ inputs, suffix, echo }: RawPrompt, losses: Losses): GenerateFields {
  if (inputs.length > 1) throw invalid("prompt", "this provider takes one prompt a request")
  if (echo) losses.add("echo", "dropped", "unsupported-setting")
  // A request with a suffix cannot be raw, because the model's template places the infill tokens.
  return { prompt: textInputs(inputs, "prompt")[0], suffix, raw: suffix === undefined || undefined }
}

function generateFields({ messages }: InternalRequest): GenerateFields {
  const partsBy = (wanted: string): Part[] =>
    messages.flatMap(({ role, parts }) => (role === wanted ? parts : []))
  return {
    prompt: joinText(partsBy("user")),
    system: unlessBlank(joinText(partsBy("system"))),
    images: imagesOf(partsBy("user")),
  }
}

function writeThink(
  { reasoning, extra }: InternalRequest,
  { efforts }: Quirks,
  losses: Losses,
): RequestBody["think"] {
  const own = replay(OLLAMA, extra, "reasoning", reasoning)
  if (own) return verbatim(own.think)
  if (!reasoning || reasoning.enabled === false) return reasoning?.enabled
  if (reasoning.budget) losses.add("reasoning", "changed", "unsupported-setting")
  return (reasoning.effort && verbatim(effortOf(reasoning, efforts ?? COMMON_EFFORTS))) ?? true
}

export const writeRequest: Codec["writeRequest"] = (request, { model, quirks, window }, losses) => {
  const own = request.extra?.protocol === OLLAMA ? request.extra : undefined
  const { prompt, settings, format, delivery } = request
  const input = prompt
    ? rawFields(prompt, losses)
    : delivery.variant === "generate"
      ? generateFields(request)
      : undefined
  const body: RequestBody = {
    model,
    ...(input ?? chatFields(request, losses)),
    stream: delivery.stream,
    think: writeThink(request, quirks, losses),
    format: format?.type === "schema" ? format.schema : format?.type,
    options: unlessBlank({
      ...writeSettings(settings, OPTION_NAMES),
      num_ctx: own?.nested?.options?.num_ctx ? undefined : window,
    }),
    // Without these, Ollama drops part of the prompt and says nothing: at the start, or once the answer fills the window.
    truncate: own?.fields.truncate === true,
    shift: own?.fields.shift === true,
    keep_alive: verbatim(
      replay(OLLAMA, own, "keepAlive", settings.keepAlive)?.keep_alive ?? settings.keepAlive,
    ),
    logprobs: settings.logprobs === undefined ? undefined : true,
    top_logprobs: settings.logprobs || undefined,
  }
  return {
    path: input ? "/api/generate" : "/api/chat",
    body: withExtra<RequestBody>(OLLAMA, body, own),
  }
}
