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

/** The protocol refuses a smaller cap. */
const LEAST_MAX_TOKENS = 16

function settingNames(quirks: Quirks, same: boolean): SettingNames {
  return {
    ...withoutRejected(SETTING_NAMES, quirks),
    ...(same ? undefined : acceptedExtensions(quirks.accepts)),
  }
}

export function capabilities({ issuer, quirks }: ResolvedTarget, request: InternalRequest): Capabilities {
  const same = request.protocol === RESPONSES
  return {
    protocol: RESPONSES,
    issuer,
    settings: [
      "logprobs",
      ...settingsIn(settingNames(quirks, same)),
      ...(same ? [...EXTENSION_SETTINGS, ...settingsIn(PENALTY_NAMES)] : []),
    ],
    toolName: same ? /./ : /^[\w-]{1,64}$/,
    toolIds: quirks.tool_ids ?? (same ? "any" : "short"),
    seals: ["encrypted"],
    // OpenAI takes back only the reasoning that it issued.
    reasoning: issuer === ENCRYPTED.issuer ? "sealed" : "any",
    media: (part) => takesMedia(part, same),
    richTools: true,
    allowedTools: true,
    mediaInResults: true,
    lateSystem: true,
    imageDetail: true,
    strictTools: true,
    serialCalls: true,
    cacheHints: same || (quirks.cache_hints ?? "none") !== "none",
  }
}

function writeFormat(format: OutputFormat | undefined): RequestBody["text"] {
  if (format?.type !== "schema") return format && { format: { type: "json_object" } }
  const { name = "response", description, schema, strict = false } = format
  return { format: { type: "json_schema", name, description, schema, strict } }
}

/** What a caller of another protocol asks for in its own way. One of this protocol gets its own words back. */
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
    // The caller keeps its own history, so the reasoning must travel in it.
    store: false,
    include: unlessBlank(include),
  }
}

export function writeRequest(
  request: InternalRequest,
  { model, quirks }: ResolvedTarget,
  losses: Losses,
): WireCall {
  const same = request.protocol === RESPONSES
  const [system] = splitSystem(request.messages)
  // `instructions` is one string, with no place for a cache mark.
  const marked =
    quirks.cache_hints === "breakpoint" && system.some(({ parts }) => parts.some(({ cache }) => cache))
  const instructions = system.filter(({ path }) => (same ? path === "instructions" : !marked))
  const settings = same ? request.settings : withShortUser(request.settings)
  const raised = !same && (settings.maxTokens ?? LEAST_MAX_TOKENS) < LEAST_MAX_TOKENS
  if (raised) losses.add("max_tokens", "changed", "out-of-range")
  const body: RequestBody = {
    model,
    instructions: unlessBlank(joinText(instructions.flatMap(({ parts }) => parts))),
    input: request.messages.slice(instructions.length).flatMap((message) => writeMessage(message, quirks)),
    ...(same ? undefined : translatedFields(request, losses)),
    parallel_tool_calls: request.parallelToolCalls,
    ...writeSettings(
      raised ? { ...settings, maxTokens: LEAST_MAX_TOKENS } : settings,
      settingNames(quirks, same),
    ),
    stream: request.delivery.stream || undefined,
  }
  return {
    path: "/responses",
    headers: request.headers,
    body: withExtra<RequestBody>(RESPONSES, body, request.extra),
  }
}
