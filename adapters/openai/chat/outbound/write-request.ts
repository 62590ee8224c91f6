import { withExtra } from "../../../internal/extra.js"
import type { Losses } from "../../../internal/losses.js"
import type { InternalRequest, OutputFormat } from "../../../internal/request.js"
import {
  type SettingNames,
  type Settings,
  settingsIn,
  withoutRejected,
  writeSettings,
} from "../../../internal/settings.js"
import type { Codec, ResolvedTarget } from "../../../provider.js"
import type { Capabilities } from "../../../transform/capabilities.js"
import type { Unchanged } from "../../../transform/fit/index.js"
import type { Quirks } from "../../../transform/quirks.js"
import { type JsonObject, omit, pick } from "../../../util/json.js"
import type { WireCall } from "../../../wire.js"
import { acceptedExtensions, acceptedSeed, EXTENSION_SETTINGS } from "../../shared/extensions.js"
import { createEventReader } from "../../shared/outbound/read-reply.js"
import { streamFields, withShortUser } from "../../shared/outbound/write-fields.js"
import { writeTool } from "../../shared/outbound/write-tool.js"
import { CHAT } from "../../shared/protocol.js"
import { CHAT_SETTINGS } from "../protocol.js"
import type { RequestBody } from "../types.js"
import { takesMedia } from "./write-content.js"
import { writeMessage } from "./write-messages.js"
import { REASONING_FIELDS, understands, writeReasoning } from "./write-reasoning.js"
import { writeToolChoice } from "./write-tool-choice.js"

const OWN_SETTINGS = { ...CHAT_SETTINGS, logprobs: "logprobs" } satisfies SettingNames<keyof RequestBody>

function settingNames(quirks: Quirks, passes: boolean): SettingNames {
  const own = withoutRejected(OWN_SETTINGS, quirks)
  if (!quirks.accepts) return own
  return {
    ...own,
    ...acceptedSeed(quirks.accepts),
    ...(passes ? undefined : acceptedExtensions(quirks.accepts)),
  }
}

/** A Chat client knows what its provider accepts, so its extension fields go through, unless we know better. */
function passesExtensions({ protocol }: InternalRequest, quirks: Quirks): boolean {
  return protocol === CHAT && !quirks.known_fields
}

function capabilities({ issuer, quirks }: ResolvedTarget, request: InternalRequest): Capabilities {
  const sameProtocol = request.protocol === CHAT
  const passes = passesExtensions(request, quirks)
  const richTools = sameProtocol && quirks.rich_tools !== false
  return {
    protocol: CHAT,
    issuer,
    settings: [
      "maxTokens",
      ...settingsIn(settingNames(quirks, passes)),
      ...(passes ? EXTENSION_SETTINGS : []),
    ],
    toolName: /^[\w-]{1,64}$/,
    toolIds: quirks.tool_ids ?? (sameProtocol ? "any" : "short"),
    seals: ["details", "thought"],
    reasoning: quirks.reasoning_history === "none" ? "sealed" : "any",
    media: (part) => takesMedia(part, sameProtocol),
    richTools,
    allowedTools: richTools,
    pairedCalls: "adjacent",
    // Many chat templates take only one. Codex sends its instructions, and then a developer message.
    oneSystem: !sameProtocol && !quirks.developer_role,
    lateSystem: true,
    imageDetail: true,
    speakerNames: !quirks.rejects?.includes("name"),
    strictTools: true,
    serialCalls: true,
    cacheHints: passes || (quirks.cache_hints ?? "none") !== "none",
  }
}

function writeFormat(format: OutputFormat | undefined): RequestBody["response_format"] {
  if (format?.type !== "schema") return format && { type: "json_object" }
  const { name = "response", description, schema, strict } = format
  return { type: "json_schema", json_schema: { name, description, schema, strict } }
}

function writeMaxTokens({ maxTokens }: Settings, field: Quirks["max_tokens_field"]): Partial<RequestBody> {
  return field === "max_tokens" ? { max_tokens: maxTokens } : { max_completion_tokens: maxTokens }
}

function writeLogprobsFields({ logprobs }: Settings, asCount: boolean): Partial<RequestBody> | undefined {
  if (logprobs === undefined) return undefined
  return asCount
    ? { logprobs: Math.max(1, logprobs) }
    : { logprobs: true, top_logprobs: logprobs || undefined }
}

/** The client's own spelling of those fields that the provider can be sent as they are. */
function ownSpelling(
  { extra }: InternalRequest,
  passes: boolean,
  sameReasoning: boolean,
  unchanged: Unchanged,
): JsonObject {
  const said = extra?.protocol === CHAT ? extra.said : undefined
  if (!said) return {}
  const modelled = [...REASONING_FIELDS, "logprobs", "max_completion_tokens"]
  return {
    ...(passes ? omit(said, sameReasoning ? modelled : [...modelled, "chat_template_kwargs"]) : undefined),
    ...(sameReasoning ? pick(said, REASONING_FIELDS) : undefined),
    logprobs: unchanged.logprobs ? said.logprobs : undefined,
  }
}

function writeRequest(
  request: InternalRequest,
  { model, issuer, quirks }: ResolvedTarget,
  losses: Losses,
  unchanged: Unchanged,
): WireCall {
  const sameProtocol = request.protocol === CHAT
  const { settings, tools, extra } = request
  const passes = passesExtensions(request, quirks)
  const said = (sameProtocol && extra?.said) || {}
  const sameReasoning = unchanged.reasoning === true && understands(said, quirks)
  const maxTokensField =
    quirks.max_tokens_field ?? (said.max_completion_tokens ? "max_completion_tokens" : "max_tokens")
  const style = { quirks, issuer, sameProtocol, hasTools: tools.length > 0 }
  const body: RequestBody = {
    model,
    messages: request.messages.flatMap((message) => writeMessage(message, style)),
    tools: tools.length > 0 ? tools.map((tool) => writeTool(tool, quirks)) : undefined,
    tool_choice: writeToolChoice(request.toolChoice, tools),
    parallel_tool_calls: request.parallelToolCalls,
    chat_template_kwargs: passes ? settings.templateArguments : undefined,
    ...writeSettings(sameProtocol ? settings : withShortUser(settings), settingNames(quirks, passes)),
    ...writeMaxTokens(settings, maxTokensField),
    ...writeLogprobsFields(settings, quirks.logprobs_count || typeof said.logprobs === "number"),
    ...(sameReasoning ? undefined : writeReasoning(request, quirks, losses)),
    response_format: writeFormat(request.format),
    ...streamFields(request, quirks),
  }
  const own = extra && { ...extra, said: ownSpelling(request, passes, sameReasoning, unchanged) }
  return { path: "/chat/completions", body: withExtra<RequestBody>(CHAT, body, own) }
}

export const chatCodec: Codec = { capabilities, writeRequest, createEventReader }
