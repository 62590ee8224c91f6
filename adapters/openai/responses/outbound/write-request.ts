import type { ResponseIncludable } from "openai/resources/responses/responses"
import { withExtra } from "../../../internal/extra.js"
import type { Losses } from "../../../internal/losses.js"
import { joinText, partsOf } from "../../../internal/parts.js"
import { effortToSend } from "../../../internal/reasoning.js"
import type { InternalRequest, Message, OutputFormat } from "../../../internal/request.js"
import { type SettingNames, settingsIn, withoutRejected, writeSettings } from "../../../internal/settings.js"
import type { ResolvedTarget } from "../../../provider.js"
import { splitSystem } from "../../../shared/history.js"
import type { Capabilities } from "../../../transform/capabilities.js"
import type { Unchanged } from "../../../transform/fit/index.js"
import { unsaid } from "../../../transform/fit/unsaid.js"
import { hasAsyncTools } from "../../../transform/pair-calls.js"
import type { Quirks } from "../../../transform/quirks.js"
import { isObject, unlessBlank } from "../../../util/json.js"
import { verbatim } from "../../../util/vendor-types.js"
import type { WireCall } from "../../../wire.js"
import { acceptedExtensions, EXTENSION_SETTINGS } from "../../shared/extensions.js"
import { withShortUser } from "../../shared/outbound/write-fields.js"
import { ENCRYPTED, LOGPROBS_INCLUDE, PENALTY_NAMES, RESPONSES, SETTING_NAMES } from "../protocol.js"
import type { RequestBody } from "../types.js"
import { takesMedia } from "./write-content.js"
import { writeMessage } from "./write-input.js"
import { writeToolChoice, writeTools } from "./write-tools.js"

/** The protocol refuses a smaller `max_output_tokens`. */
const MIN_MAX_TOKENS = 16
const ENCRYPTED_INCLUDE = "reasoning.encrypted_content"

function settingNames(quirks: Quirks, sameProtocol: boolean): SettingNames {
  return {
    ...withoutRejected(SETTING_NAMES, quirks),
    ...(sameProtocol ? undefined : acceptedExtensions(quirks.accepts)),
  }
}

export function quirks(_: ResolvedTarget, { protocol }: InternalRequest): Quirks {
  // The word must be in `input`, and another protocol's system prompt goes to `instructions`.
  return protocol === RESPONSES ? {} : { json_word: "user", max_logprobs: 20 }
}

/** Whether a Responses client's history has calls that we cannot see: stored at the provider, or not modelled. */
function hasHiddenCalls({ extra, messages }: InternalRequest): boolean {
  if (extra?.fields.previous_response_id || extra?.fields.conversation) return true
  return messages.some(({ parts }) =>
    parts.some(
      (part) => part.type === "native" && (part.name === "item_reference" || "call_id" in part.value),
    ),
  )
}

export function capabilities({ issuer, quirks }: ResolvedTarget, request: InternalRequest): Capabilities {
  const sameProtocol = request.protocol === RESPONSES
  const richTools = quirks.rich_tools !== false
  const unpaired = sameProtocol && (hasHiddenCalls(request) || hasAsyncTools(request))
  // With no turn, `input` would be empty, unless the provider holds the turns.
  const stored = sameProtocol && (unpaired || Boolean(request.extra?.fields.prompt))
  return {
    protocol: RESPONSES,
    issuer,
    settings: [
      "logprobs",
      ...settingsIn(settingNames(quirks, sameProtocol)),
      ...(sameProtocol ? [...EXTENSION_SETTINGS, ...settingsIn(PENALTY_NAMES)] : []),
    ],
    toolName: sameProtocol && richTools ? /./ : /^[\w-]{1,64}$/,
    toolIds: quirks.tool_ids ?? (sameProtocol ? "any" : "short"),
    seals: ["encrypted"],
    // OpenAI accepts earlier reasoning only if it issued it.
    reasoning: issuer === ENCRYPTED.issuer ? "sealed" : "any",
    media: (part) => takesMedia(part, sameProtocol),
    richTools,
    allowedTools: richTools,
    pairedCalls: unpaired ? undefined : quirks.adjacent_results ? "adjacent" : "anywhere",
    userFirst: !stored && request.messages.every((message) => isInstruction(message, sameProtocol)),
    mediaInResults: true,
    lateSystem: true,
    imageDetail: true,
    strictTools: true,
    serialCalls: true,
    cacheHints: sameProtocol || (quirks.cache_hints ?? "none") !== "none",
  }
}

function isInstruction({ role, path }: Message, sameProtocol: boolean): boolean {
  return role === "system" && (!sameProtocol || path === "instructions")
}

function writeFormat(format: OutputFormat | undefined): RequestBody["text"] {
  if (format?.type !== "schema") return format && { format: { type: "json_object" } }
  const { name = "response", description, schema, strict = false } = format
  return { format: { type: "json_schema", name, description, schema, strict } }
}

function writeReasoning(request: InternalRequest, quirks: Quirks, losses: Losses): RequestBody["reasoning"] {
  const { reasoning, protocol, extra } = request
  if (!reasoning || reasoning.enabled === false) return reasoning && { effort: "none" }
  if (reasoning.budget) losses.add("reasoning", "changed", "unsupported-setting")
  const said = extra?.said?.reasoning
  const summary = protocol !== RESPONSES ? "auto" : isObject(said) ? said.summary : undefined
  return unlessBlank({
    effort: effortToSend(reasoning, quirks),
    summary: reasoning.hidden ? undefined : verbatim(summary),
  })
}

function writeInclude(
  { protocol, extra, reasoning, settings, messages }: InternalRequest,
  quirks: Quirks,
  unchanged: Unchanged,
): RequestBody["include"] {
  if (protocol === RESPONSES) {
    const refused = [
      !unchanged.logprobs && settings.logprobs === undefined && LOGPROBS_INCLUDE,
      quirks.thinks === "never" && ENCRYPTED_INCLUDE,
    ]
    const asked = extra?.fields.include
    return Array.isArray(asked) ? asked.filter((name) => !refused.includes(name)) : undefined
  }
  const thinks = reasoning !== undefined && reasoning.enabled !== false
  const sealed = messages.some(({ parts }) => partsOf(parts, "reasoning").some(({ seal }) => seal))
  const include: ResponseIncludable[] =
    (thinks || sealed) && quirks.thinks !== "never" ? [ENCRYPTED_INCLUDE] : []
  if (settings.logprobs !== undefined) include.push(LOGPROBS_INCLUDE)
  return unlessBlank(include)
}

export function writeRequest(
  request: InternalRequest,
  { model, quirks }: ResolvedTarget,
  losses: Losses,
  unchanged: Unchanged,
): WireCall {
  const sameProtocol = request.protocol === RESPONSES
  const [system] = splitSystem(request.messages)
  // `instructions` is one string, with no place for a cache mark.
  const marked =
    !sameProtocol &&
    quirks.cache_hints === "breakpoint" &&
    system.some(({ parts }) => parts.some(({ cache }) => cache))
  const instructions = marked ? [] : system.filter((message) => isInstruction(message, sameProtocol))
  const settings = sameProtocol ? request.settings : withShortUser(request.settings)
  const raised = !sameProtocol && (settings.maxTokens ?? MIN_MAX_TOKENS) < MIN_MAX_TOKENS
  if (raised) losses.add("max_tokens", "changed", "out-of-range")
  const body: RequestBody = {
    model,
    instructions: unlessBlank(joinText(instructions.flatMap(({ parts }) => parts))),
    input: request.messages.slice(instructions.length).flatMap((message) => writeMessage(message, quirks)),
    tools: unchanged.tools ? undefined : unlessBlank(writeTools(request, quirks)),
    tool_choice: unchanged.toolChoice ? undefined : writeToolChoice(request.toolChoice, request.tools),
    reasoning: unchanged.reasoning ? undefined : writeReasoning(request, quirks, losses),
    text: unchanged.format ? undefined : writeFormat(request.format),
    top_logprobs: (!unchanged.logprobs && settings.logprobs) || undefined,
    // Another protocol's client keeps its own history, so the provider stores nothing and returns its reasoning encrypted.
    store: sameProtocol ? undefined : false,
    include: writeInclude(request, quirks, unchanged),
    parallel_tool_calls: request.parallelToolCalls,
    ...writeSettings(
      raised ? { ...settings, maxTokens: MIN_MAX_TOKENS } : settings,
      settingNames(quirks, sameProtocol),
    ),
    stream: request.delivery.stream || undefined,
  }
  const own = unsaid(request.extra, {
    tools: !unchanged.tools,
    tool_choice: !unchanged.toolChoice,
    reasoning: !unchanged.reasoning,
    text: !unchanged.format,
    top_logprobs: !unchanged.logprobs,
  })
  return { path: "/responses", headers: request.headers, body: withExtra<RequestBody>(RESPONSES, body, own) }
}
