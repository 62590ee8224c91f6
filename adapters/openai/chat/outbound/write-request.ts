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
import type { ResolvedTarget } from "../../../provider.js"
import type { Capabilities } from "../../../transform/capabilities.js"
import type { Quirks } from "../../../transform/quirks.js"
import type { WireCall } from "../../../wire.js"
import { acceptedExtensions, acceptedSeed, EXTENSION_SETTINGS } from "../../shared/extensions.js"
import { streamFields, withShortUser } from "../../shared/outbound/write-fields.js"
import { writeTool } from "../../shared/outbound/write-tool.js"
import { CHAT } from "../../shared/protocol.js"
import { CHAT_SETTINGS } from "../protocol.js"
import type { RequestBody } from "../types.js"
import { takesMedia } from "./write-content.js"
import { writeMessage } from "./write-messages.js"
import { writeReasoning } from "./write-reasoning.js"
import { writeToolChoice } from "./write-tool-choice.js"

const OWN_SETTINGS = { ...CHAT_SETTINGS, logprobs: "logprobs" } satisfies SettingNames<keyof RequestBody>

function settingNames(quirks: Quirks, sameProtocol: boolean): SettingNames {
  const own = withoutRejected(OWN_SETTINGS, quirks)
  if (!quirks.accepts) return own
  return {
    ...own,
    ...acceptedSeed(quirks.accepts),
    ...(sameProtocol ? undefined : acceptedExtensions(quirks.accepts)),
  }
}

export function capabilities({ issuer, quirks }: ResolvedTarget, request: InternalRequest): Capabilities {
  const sameProtocol = request.protocol === CHAT
  const takes = (field: string): boolean => !quirks.rejects?.includes(field)
  return {
    protocol: CHAT,
    issuer,
    // A Chat client knows what its provider accepts, so its extension fields go through unchanged.
    settings: [
      "maxTokens",
      ...settingsIn(settingNames(quirks, sameProtocol)),
      ...(sameProtocol ? EXTENSION_SETTINGS : []),
    ],
    toolName: /^[\w-]{1,64}$/,
    toolIds: quirks.tool_ids ?? (sameProtocol ? "any" : "short"),
    seals: ["details", "thought"],
    reasoning: quirks.reasoning_history === "none" ? "sealed" : "any",
    media: (part) => takesMedia(part, sameProtocol),
    richTools: sameProtocol,
    allowedTools: sameProtocol,
    lateSystem: true,
    imageDetail: true,
    speakerNames: takes("name"),
    strictTools: takes("strict"),
    serialCalls: takes("parallel_tool_calls"),
    cacheHints: sameProtocol || (quirks.cache_hints ?? "none") !== "none",
  }
}

function writeFormat(
  format: OutputFormat | undefined,
  quirks: Quirks,
  losses: Losses,
): RequestBody["response_format"] {
  if (!format) return undefined
  if (format.type === "schema" && quirks.json_schema !== false) {
    const { name = "response", description, schema, strict } = format
    return { type: "json_schema", json_schema: { name, description, schema, strict } }
  }
  if (format.type === "schema") losses.add("response_format", "changed", "unsupported-setting")
  return { type: "json_object" }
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

export function writeRequest(
  request: InternalRequest,
  { model, quirks }: ResolvedTarget,
  losses: Losses,
): WireCall {
  const sameProtocol = request.protocol === CHAT
  const { settings, tools } = request
  const { max_completion_tokens: clientCompletionCap, ...original } =
    (sameProtocol && request.extra?.said) || {}
  const maxTokensField =
    quirks.max_tokens_field ?? (clientCompletionCap ? "max_completion_tokens" : "max_tokens")
  const body: RequestBody = {
    model,
    messages: request.messages.flatMap((message) => writeMessage(message, quirks, sameProtocol)),
    tools: tools.length > 0 ? tools.map((tool) => writeTool(tool, quirks)) : undefined,
    tool_choice: writeToolChoice(request.toolChoice, tools),
    parallel_tool_calls: request.parallelToolCalls,
    ...writeSettings(sameProtocol ? settings : withShortUser(settings), settingNames(quirks, sameProtocol)),
    ...writeMaxTokens(settings, maxTokensField),
    ...writeLogprobsFields(settings, quirks.logprobs_count || typeof original.logprobs === "number"),
    ...(sameProtocol ? undefined : writeReasoning(request, quirks, losses)),
    response_format: writeFormat(request.format, quirks, losses),
    ...streamFields(request, quirks),
  }
  return {
    path: "/chat/completions",
    body: withExtra<RequestBody>(CHAT, body, request.extra && { ...request.extra, said: original }),
  }
}
