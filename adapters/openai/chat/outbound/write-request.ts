import { withExtra } from "../../../internal/extra.js"
import type { InternalRequest, OutputFormat, Tool, ToolChoice } from "../../../internal/request.js"
import { type SettingNames, writeSettings } from "../../../internal/settings.js"
import { replay, spellingOf } from "../../../internal/spelling.js"
import type { Codec, ResolvedTarget } from "../../../provider.js"
import { type ModelRules, type Quirks, withQuirks } from "../../../transform/quirks.js"
import { assignDefined } from "../../../util/copy-with.js"
import {
  addExtensions,
  extensionField,
  passesExtensions,
  setFields,
  withAcceptedSeed,
} from "../../shared/extensions.js"
import { createEventReader } from "../../shared/outbound/read-reply.js"
import { streamFields, withShortUser } from "../../shared/outbound/write-fields.js"
import { writeTool } from "../../shared/outbound/write-tool.js"
import { CHAT } from "../../shared/protocol.js"
import { CHAT_SETTINGS } from "../protocol.js"
import type { NamedChoice, RequestBody, RequestMessage } from "../types.js"
import { hasFormatFor } from "./write-content.js"
import { addMessages } from "./write-messages.js"
import { writeReasoning } from "./write-reasoning.js"

const SETTING_FIELDS: SettingNames = { ...CHAT_SETTINGS, maxTokens: "max_tokens", logprobs: "logprobs" }

function rules({ issuer, quirks }: ResolvedTarget, request: InternalRequest): ModelRules {
  const sameProtocol = request.protocol === CHAT
  const names = withAcceptedSeed(SETTING_FIELDS, quirks)
  const own: ModelRules = {
    protocol: CHAT,
    issuer,
    seals: ["details", "thought"],
    settingField: (setting) => names[setting] ?? extensionField(CHAT, request, quirks, setting),
    optional_fields: ["name", "detail", "strict", "parallel_tool_calls"],
    tool_name: /^[\w-]{1,64}$/,
    tool_ids: quirks.tool_ids ?? (sameProtocol ? "any" : "short"),
    rich_tools: sameProtocol && quirks.rich_tools !== false,
    hasFormatFor: (part) => hasFormatFor(part, sameProtocol),
    paired_calls: true,
    adjacent_results: true,
    // Many chat templates take only one. Codex sends its instructions, and then a developer message.
    one_system: !sameProtocol && !quirks.developer_role,
    client_cache_marks: passesExtensions(CHAT, request, quirks),
  }
  return withQuirks(own, quirks)
}

function writeToolChoice(choice: ToolChoice | undefined, tools: readonly Tool[]): RequestBody["tool_choice"] {
  if (!choice) return undefined
  const custom = new Set(tools.filter(({ type }) => type === "custom").map(({ name }) => name))
  const refer = (name: string): NamedChoice =>
    custom.has(name) ? { type: "custom", custom: { name } } : { type: "function", function: { name } }
  if (choice.type === "tool") return refer(choice.name)
  if (choice.type === "none" || !choice.allowed) return choice.type
  return {
    type: "allowed_tools",
    allowed_tools: { mode: choice.type, tools: choice.allowed.map((name) => ({ ...refer(name) })) },
  }
}

function writeFormat(format: OutputFormat | undefined): RequestBody["response_format"] {
  if (format?.type !== "schema") return format && { type: "json_object" }
  const { name = "response", description, schema, strict } = format
  return { type: "json_schema", json_schema: { name, description, schema, strict } }
}

function tokenLimitField({ extra }: InternalRequest, { max_tokens_field }: Quirks): string {
  const usesNewName = spellingOf(CHAT, extra, "tokenLimitField") !== undefined
  return max_tokens_field ?? (usesNewName ? "max_completion_tokens" : "max_tokens")
}

function writeLogprobsFields(
  { settings, extra }: InternalRequest,
  quirks: Quirks,
): Partial<RequestBody> | undefined {
  const { logprobs } = settings
  const own = replay(CHAT, extra, "logprobs", logprobs)
  if (own || logprobs === undefined) return own
  // A spelling is kept only for a client that sends a count.
  const asCount = quirks.logprobs_count || spellingOf(CHAT, extra, "logprobs")
  return asCount
    ? { logprobs: Math.max(1, logprobs) }
    : { logprobs: true, top_logprobs: logprobs || undefined }
}

const writeRequest: Codec["writeRequest"] = (request, { model, issuer, quirks }, losses) => {
  const sameProtocol = request.protocol === CHAT
  const { tools } = request
  const settings = sameProtocol ? request.settings : withShortUser(request.settings)
  const style = { quirks, issuer, sameProtocol, hasTools: tools.length > 0 }
  const messages: RequestMessage[] = []
  for (const message of request.messages) addMessages(messages, message, style)
  const body: RequestBody = {
    model,
    messages,
    tools: tools.length > 0 ? tools.map((tool) => writeTool(tool, quirks)) : undefined,
    tool_choice: writeToolChoice(request.toolChoice, tools),
    parallel_tool_calls: request.parallelToolCalls,
    response_format: writeFormat(request.format),
  }
  assignDefined(body, writeSettings(settings, withAcceptedSeed(CHAT_SETTINGS, quirks)))
  assignDefined(body, writeSettings(settings, { maxTokens: tokenLimitField(request, quirks) }))
  assignDefined(body, writeLogprobsFields(request, quirks))
  assignDefined(body, streamFields(request, quirks))
  addExtensions(CHAT, body, request, quirks)
  setFields(body, writeReasoning(request, quirks, losses))
  return { path: "/chat/completions", body: withExtra<RequestBody>(CHAT, body, request.extra) }
}

export const chatCodec: Codec = { rules, writeRequest, createEventReader }
