import { invalid } from "../../internal/errors.js"
import { type Extra, extraOf } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import { mergeReasoning, reasoningFromEffort } from "../../internal/reasoning.js"
import type { InternalRequest, Message } from "../../internal/request.js"
import { readSettings, type SettingNames, tokenCap } from "../../internal/settings.js"
import { isBlank, isObject, type JsonObject, pick, unlessBlank, valueAt } from "../../util/json.js"
import { check } from "../../util/validate.js"
import type { WireRequest } from "../../wire.js"
import { parsePrefix, setByCache } from "../inbound/cached-contents.js"
import { bareName, GEMINI } from "../protocol.js"
import { reportUnknown } from "./parse-content.js"
import { parseInput } from "./parse-input.js"
import { parseFormat, parseImageOutput } from "./parse-output.js"
import { parseToolChoice, parseTools } from "./parse-tools.js"
import { INTERACTIONS } from "./protocol.js"
import { generationSchema, type InteractionRequest, requestSchema } from "./schema.js"

const SETTING_NAMES = {
  temperature: "temperature",
  topP: "top_p",
  topK: "top_k",
  seed: "seed",
  presencePenalty: "presence_penalty",
  frequencyPenalty: "frequency_penalty",
  stop: "stop_sequences",
} satisfies SettingNames<keyof typeof generationSchema.shape>

const AGENTS = "Google's agents, such as deep research, are not supported. Name a model"

/** Fields without which the answer would not be the one asked for, and why each is refused. */
const REFUSED: Record<string, string> = {
  agent: AGENTS,
  agent_config: AGENTS,
  environment: "Google's remote environments are not supported",
  webhook_config: "webhooks are not supported",
  continuation_token: "Dragoman issues no such tokens, and cannot pass on Google's",
  // `generateContent` takes either case, so a client may try these.
  previousInteractionId: "must be spelt previous_interaction_id",
  systemInstruction: "must be spelt system_instruction",
  cachedContent: "must be spelt cached_content",
  "generation_config.speech_config": "audio output is not supported",
  "generation_config.video_config": "video output is not supported",
  "generation_config.transcription_config": "transcription is not supported",
}

/** The request's fields that its interaction repeats. */
const ECHOED = ["system_instruction", "tools", "generation_config", "response_format", "labels"]

export function refuseUnsupported(body: unknown): void {
  for (const [field, reason] of Object.entries(REFUSED))
    if (!isBlank(valueAt(body, field))) throw invalid(field, reason)
}

function systemMessages({ system_instruction: text }: InteractionRequest): Message[] {
  return text ? [{ role: "system", parts: [{ type: "text", text }], path: "system_instruction" }] : []
}

/** What only Gemini has, as fields of `generateContent`, which takes them in snake case too. */
function geminiExtra(wire: InteractionRequest): Extra | undefined {
  const safety_settings = wire.safety_settings?.map(({ type, threshold, method }) => ({
    category: `HARM_CATEGORY_${type.toUpperCase()}`,
    threshold: threshold.toUpperCase(),
    method: method?.toUpperCase(),
  }))
  const cachedContent = isObject(wire.cached_content) ? undefined : wire.cached_content
  const fields = { safety_settings, service_tier: wire.service_tier, cachedContent }
  return extraOf(GEMINI, fields, { nested: { generationConfig: parseImageOutput(wire) } })
}

function withPrefix(request: InternalRequest, wire: InteractionRequest, prefix: JsonObject): InternalRequest {
  if (prefix.systemInstruction && wire.system_instruction) throw setByCache("system_instruction")
  if (prefix.tools && !isBlank(wire.tools)) throw setByCache("tools")
  const cached = parsePrefix(prefix)
  const inputAt = wire.system_instruction ? 1 : 0
  return {
    ...request,
    messages: [...request.messages.slice(0, inputAt), ...cached.messages, ...request.messages.slice(inputAt)],
    tools: [...cached.tools, ...request.tools],
    toolChoice: (prefix.tools ? parseToolChoice(wire) : request.toolChoice) ?? cached.toolChoice,
  }
}

export function parseRequest({ body }: WireRequest, losses: Losses): InternalRequest {
  refuseUnsupported(body)
  const wire = check(requestSchema, body)
  if (wire.previous_interaction_id)
    throw invalid("previous_interaction_id", "needs the server that stored that interaction")
  reportUnknown(body, requestSchema, "", losses)
  reportUnknown(valueAt(body, "generation_config"), generationSchema, "generation_config", losses)
  const generation = wire.generation_config ?? {}
  const request: InternalRequest = {
    protocol: INTERACTIONS,
    model: unlessBlank(wire.model && bareName(wire.model)),
    messages: [...systemMessages(wire), ...parseInput(wire.input, losses)],
    ...parseTools(wire, losses),
    settings: {
      ...readSettings(generation, SETTING_NAMES),
      maxTokens: tokenCap(generation.max_output_tokens),
    },
    reasoning: mergeReasoning(
      reasoningFromEffort(generation.thinking_level?.toLowerCase()),
      generation.thinking_summaries === "auto" ? { enabled: true } : undefined,
    ),
    format: parseFormat(wire),
    delivery: { stream: wire.stream === true, echo: pick(wire, ECHOED) },
    extra: geminiExtra(wire),
  }
  return isObject(wire.cached_content) ? withPrefix(request, wire, wire.cached_content) : request
}
