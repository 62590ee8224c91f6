import type { Content, FunctionResponse, Part as WirePart } from "@google/genai"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import { contentOf, isResult, joinText, type NativePart, type Part, partsOf } from "../../internal/parts.js"
import type { InternalRequest, Message } from "../../internal/request.js"
import type { SettingNames } from "../../internal/settings.js"
import { replay } from "../../internal/spelling.js"
import type { Codec, ResolvedTarget } from "../../provider.js"
import { argumentsObject, mergeTurns, splitSystem } from "../../shared/history.js"
import { mediaTypeOf } from "../../shared/media.js"
import { type ModelRules, withQuirks } from "../../transform/quirks.js"
import { givenId } from "../../util/ids.js"
import { unlessBlank } from "../../util/json.js"
import { verbatim } from "../../util/vendor-types.js"
import { GEMINI, modelPath, SETTING_NAMES, UNSIGNED } from "../protocol.js"
import type { RequestBody } from "../types.js"
import { writeGenerationConfig, writeToolConfig, writeTools } from "./write-config.js"

/** The largest budget that every Gemini model with thinking accepts. */
const MAX_BUDGET = 24_576

const LIMITS = { max_temperature: 2, max_stop: 5, max_choices: 8, max_logprobs: 20 }
const SETTING_FIELDS: SettingNames = { ...SETTING_NAMES, logprobs: "logprobs", answers: "responseMimeType" }

export function rules({ issuer, quirks }: ResolvedTarget, request: InternalRequest): ModelRules {
  const sameProtocol = request.protocol === GEMINI
  // The start of such a conversation is stored at Google.
  const partial = sameProtocol && Boolean(request.extra?.fields.cachedContent)
  const own: ModelRules = {
    protocol: GEMINI,
    issuer,
    seals: ["thought"],
    settingField: (setting) => SETTING_FIELDS[setting],
    optional_fields: ["is_error"],
    tool_name: sameProtocol ? /./ : /^[a-z_][\w.:-]{0,63}$/i,
    rich_tools: false,
    allowed_tools: sameProtocol,
    hasFormatFor: () => true,
    // Only the newest models take media inside a function response. All of them take it after one.
    media_in_results: sameProtocol,
    paired_calls: !partial,
    adjacent_results: true,
    user_first: !partial || undefined,
    late_system: false,
    cache_hints: "none",
  }
  return withQuirks(own, quirks, LIMITS, sameProtocol ? {} : { max_budget: MAX_BUDGET })
}

function writePart(part: Exclude<Part, NativePart>, path: string, losses: Losses): WirePart | undefined {
  switch (part.type) {
    case "refusal":
      return { text: part.text }
    case "text":
    case "reasoning":
      if (!part.text && !part.seal) return undefined
      return {
        text: part.text,
        thought: part.type === "reasoning" || undefined,
        thoughtSignature: part.seal?.data,
      }
    case "media": {
      const { source, kind } = part
      if (source.type === "base64") return { inlineData: { mimeType: source.mediaType, data: source.data } }
      const usual = kind === "image" ? "image/jpeg" : kind === "document" ? "application/pdf" : undefined
      return { fileData: { fileUri: source.url, mimeType: mediaTypeOf(source) ?? usual } }
    }
    case "tool-call":
      return {
        functionCall: { id: givenId(part.id), name: part.name, args: argumentsObject(part, path, losses) },
        thoughtSignature: part.seal?.data,
      }
    case "tool-result": {
      const response = { [part.isError ? "error" : "output"]: joinText(part.content) }
      const media = part.content
        .filter(({ type }) => type !== "text")
        .map((item) => (item.type === "native" ? item.value : writePart(item, path, losses)))
      const parts = verbatim<FunctionResponse["parts"]>(unlessBlank(media))
      return { functionResponse: { id: givenId(part.callId), name: part.name ?? "unknown", response, parts } }
    }
  }
}

const hasResults = (message?: Message): boolean => message?.parts.some(isResult) ?? false

function writeParts({ parts, path }: Message, losses: Losses): WirePart[] {
  // Gemini signs only the first call of a turn, and refuses a turn whose first call is unsigned.
  const unsigned = partsOf(parts, "tool-call")[0]?.seal === undefined
  return parts.flatMap((part) => {
    if (part.type === "native") return [verbatim<WirePart>(part.value)]
    const own = part.extra && replay(GEMINI, part.extra, "content", contentOf(part))
    const wire: WirePart | undefined = own ?? writePart(part, path, losses)
    if (wire?.functionCall && unsigned) wire.thoughtSignature ??= UNSIGNED
    return wire ? [withExtra<WirePart>(GEMINI, wire, part.extra)] : []
  })
}

/** Gemini refuses a content with no parts. A user's cannot be left out, since it may be the first or the only one. */
function writeContent(message: Message, sameProtocol: boolean, losses: Losses): Required<Content> {
  const parts = writeParts(message, losses)
  if (message.role === "assistant") return { role: "model", parts }
  if (parts.length > 0) return { role: "user", parts }
  if (sameProtocol) return { role: "user", parts: [{ text: "" }] }
  losses.add(message.path, "changed", "repaired-history")
  return { role: "user", parts: [{ text: "(empty message)" }] }
}

export const writeRequest: Codec["writeRequest"] = (request, { model, quirks }, losses) => {
  const { tools, toolChoice, extra } = request
  const [system, turns] = splitSystem(request.messages)
  const instruction = system.flatMap((message) => writeParts(message, losses))
  // Gemini wants all the results of a turn in one content.
  const apart =
    request.protocol === GEMINI && !turns.some((turn, at) => hasResults(turn) && hasResults(turns[at - 1]))
  const body: RequestBody = {
    systemInstruction: instruction.length > 0 ? { parts: instruction } : undefined,
    contents: (apart ? turns : mergeTurns(turns))
      .map((message) => writeContent(message, request.protocol === GEMINI, losses))
      .filter(({ parts }) => parts.length > 0),
    ...(replay(GEMINI, extra, "tools", tools) ?? { tools: writeTools(tools) }),
    ...(replay(GEMINI, extra, "toolChoice", toolChoice) ?? { toolConfig: writeToolConfig(request) }),
    generationConfig: writeGenerationConfig(request, quirks),
  }
  const method = request.delivery.stream ? "streamGenerateContent?alt=sse" : "generateContent"
  return { path: modelPath(model, method), body: withExtra<RequestBody>(GEMINI, body, extra) }
}
