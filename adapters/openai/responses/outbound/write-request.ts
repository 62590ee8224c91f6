import type { ResponseIncludable } from "openai/resources/responses/responses"
import { withExtra } from "../../../internal/extra.js"
import type { Losses } from "../../../internal/losses.js"
import { joinText, partsOf } from "../../../internal/parts.js"
import { COMMON_EFFORTS, effortOf } from "../../../internal/reasoning.js"
import type { InternalRequest, OutputFormat } from "../../../internal/request.js"
import { type SettingNames, settingsIn, withoutRejected, writeSettings } from "../../../internal/settings.js"
import type { ResolvedTarget } from "../../../provider.js"
import { splitSystem } from "../../../shared/history.js"
import type { Capabilities } from "../../../transform/capabilities.js"
import type { Quirks } from "../../../transform/quirks.js"
import { unlessBlank } from "../../../util/json.js"
import type { WireCall } from "../../../wire.js"
import { acceptedExtensions, EXTENSION_SETTINGS } from "../../shared/extensions.js"
import { withShortUser } from "../../shared/outbound/write-fields.js"
import { ENCRYPTED, LOGPROBS_INCLUDE, PENALTY_NAMES, RESPONSES, SETTING_NAMES } from "../protocol.js"
import type { RequestBody } from "../types.js"
import { takesMedia } from "./write-content.js"
import { writeMessage } from "./write-input.js"
import { writeTool, writeToolChoice } from "./write-tools.js"

/** The protocol refuses a smaller `max_output_tokens`. */
const MIN_MAX_TOKENS = 16

function settingNames(quirks: Quirks, sameProtocol: boolean): SettingNames {
  return {
    ...withoutRejected(SETTING_NAMES, quirks),
    ...(sameProtocol ? undefined : acceptedExtensions(quirks.accepts)),
  }
}

export function capabilities({ issuer, quirks }: ResolvedTarget, request: InternalRequest): Capabilities {
  const sameProtocol = request.protocol === RESPONSES
  return {
    protocol: RESPONSES,
    issuer,
    settings: [
      "logprobs",
      ...settingsIn(settingNames(quirks, sameProtocol)),
      ...(sameProtocol ? [...EXTENSION_SETTINGS, ...settingsIn(PENALTY_NAMES)] : []),
    ],
    toolName: sameProtocol ? /./ : /^[\w-]{1,64}$/,
    toolIds: quirks.tool_ids ?? (sameProtocol ? "any" : "short"),
    seals: ["encrypted"],
    // OpenAI accepts earlier reasoning only if it issued it.
    reasoning: issuer === ENCRYPTED.issuer ? "sealed" : "any",
    media: (part) => takesMedia(part, sameProtocol),
    richTools: true,
    allowedTools: true,
    mediaInResults: true,
    lateSystem: true,
    imageDetail: true,
    strictTools: true,
    serialCalls: true,
    cacheHints: sameProtocol || (quirks.cache_hints ?? "none") !== "none",
  }
}

function writeFormat(format: OutputFormat | undefined): RequestBody["text"] {
  if (format?.type !== "schema") return format && { format: { type: "json_object" } }
  const { name = "response", description, schema, strict = false } = format
  return { format: { type: "json_schema", name, description, schema, strict } }
}

/**
 * The fields written for a client of another protocol. A Responses client's own are written back from the
 * extra.
 */
function translatedFields(request: InternalRequest, losses: Losses): Partial<RequestBody> {
  const { tools, reasoning, settings, messages } = request
  const thinks = reasoning !== undefined && reasoning.enabled !== false
  if (thinks && reasoning.budget) losses.add("reasoning", "changed", "unsupported-setting")
  const sealed = messages.some(({ parts }) => partsOf(parts, "reasoning").some(({ seal }) => seal))
  const include: ResponseIncludable[] = thinks || sealed ? ["reasoning.encrypted_content"] : []
  if (settings.logprobs !== undefined) include.push(LOGPROBS_INCLUDE)
  return {
    tools: unlessBlank(tools.map(writeTool)),
    tool_choice: writeToolChoice(request.toolChoice, tools),
    reasoning:
      reasoning &&
      (thinks ? { effort: effortOf(reasoning, COMMON_EFFORTS), summary: "auto" } : { effort: "none" }),
    text: writeFormat(request.format),
    top_logprobs: settings.logprobs || undefined,
    // The client keeps its own history, so the provider stores nothing and returns its reasoning encrypted.
    store: false,
    include: unlessBlank(include),
  }
}

export function writeRequest(
  request: InternalRequest,
  { model, quirks }: ResolvedTarget,
  losses: Losses,
): WireCall {
  const sameProtocol = request.protocol === RESPONSES
  const [system] = splitSystem(request.messages)
  // `instructions` is one string, with no place for a cache mark.
  const marked =
    quirks.cache_hints === "breakpoint" && system.some(({ parts }) => parts.some(({ cache }) => cache))
  const instructions = system.filter(({ path }) => (sameProtocol ? path === "instructions" : !marked))
  const settings = sameProtocol ? request.settings : withShortUser(request.settings)
  const raised = !sameProtocol && (settings.maxTokens ?? MIN_MAX_TOKENS) < MIN_MAX_TOKENS
  if (raised) losses.add("max_tokens", "changed", "out-of-range")
  const body: RequestBody = {
    model,
    instructions: unlessBlank(joinText(instructions.flatMap(({ parts }) => parts))),
    input: request.messages.slice(instructions.length).flatMap((message) => writeMessage(message, quirks)),
    ...(sameProtocol ? undefined : translatedFields(request, losses)),
    parallel_tool_calls: request.parallelToolCalls,
    ...writeSettings(
      raised ? { ...settings, maxTokens: MIN_MAX_TOKENS } : settings,
      settingNames(quirks, sameProtocol),
    ),
    stream: request.delivery.stream || undefined,
  }
  return {
    path: "/responses",
    headers: request.headers,
    body: withExtra<RequestBody>(RESPONSES, body, request.extra),
  }
}
