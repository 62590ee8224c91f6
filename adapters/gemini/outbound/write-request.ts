import type { Content, Part as WirePart } from "@google/genai"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import { joinText, type NativePart, type Part, partsOf } from "../../internal/parts.js"
import type { InternalRequest, Message } from "../../internal/request.js"
import { settingsIn, withoutRejected } from "../../internal/settings.js"
import type { ResolvedTarget } from "../../provider.js"
import { argumentsObject, mergeTurns, splitSystem } from "../../shared/history.js"
import { mediaTypeOf } from "../../shared/media.js"
import type { Capabilities } from "../../transform/capabilities.js"
import type { Unchanged } from "../../transform/fit/index.js"
import { unsaid } from "../../transform/fit/unsaid.js"
import type { Quirks } from "../../transform/quirks.js"
import { givenId } from "../../util/ids.js"
import { verbatim } from "../../util/vendor-types.js"
import type { WireCall } from "../../wire.js"
import { GEMINI, modelPath, SETTING_NAMES, UNSIGNED } from "../protocol.js"
import type { RequestBody } from "../types.js"
import { writeGenerationConfig, writeToolConfig, writeTools } from "./write-config.js"

/** The largest budget that every Gemini model with thinking accepts. */
const MAX_BUDGET = 24_576

export function quirks(_: ResolvedTarget, { protocol }: InternalRequest): Quirks {
  const limits = { max_temperature: 2, max_stop: 5, max_choices: 8, max_logprobs: 20 }
  return protocol === GEMINI ? limits : { ...limits, max_budget: MAX_BUDGET }
}

export function capabilities({ issuer, quirks }: ResolvedTarget, request: InternalRequest): Capabilities {
  const sameProtocol = request.protocol === GEMINI
  // The start of such a conversation is stored at Google.
  const partial = sameProtocol && Boolean(request.extra?.fields.cachedContent)
  return {
    protocol: GEMINI,
    issuer,
    settings: ["logprobs", "answers", ...settingsIn(withoutRejected(SETTING_NAMES, quirks))],
    toolName: sameProtocol ? /./ : /^[a-z_][\w.:-]{0,63}$/i,
    toolIds: "any",
    seals: ["thought"],
    reasoning: "any",
    media: () => true,
    // Only the newest models take media inside a function response. All of them take it after one.
    mediaInResults: sameProtocol,
    pairedCalls: partial ? undefined : "adjacent",
    userFirst: !partial,
    errorResults: true,
    allowedTools: sameProtocol,
  }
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
      return { functionResponse: { id: givenId(part.callId), name: part.name ?? "unknown", response } }
    }
  }
}

const hasResults = (message?: Message): boolean =>
  message?.parts.some(({ type }) => type === "tool-result") ?? false

function writeParts({ parts, path }: Message, losses: Losses): WirePart[] {
  // Gemini signs only the first call of a turn, and refuses a turn whose first call is unsigned.
  const unsigned = partsOf(parts, "tool-call")[0]?.seal === undefined
  return parts.flatMap((part) => {
    if (part.type === "native") return [verbatim<WirePart>(part.value)]
    const wire = writePart(part, path, losses)
    if (wire?.functionCall && unsigned) wire.thoughtSignature ??= UNSIGNED
    return wire ? [withExtra<WirePart>(GEMINI, wire, part.extra)] : []
  })
}

export function writeRequest(
  request: InternalRequest,
  { model, quirks }: ResolvedTarget,
  losses: Losses,
  unchanged: Unchanged,
): WireCall {
  const [system, turns] = splitSystem(request.messages)
  const instruction = system.flatMap((message) => writeParts(message, losses))
  // Gemini wants all the results of a turn in one content.
  const apart =
    request.protocol === GEMINI && !turns.some((turn, at) => hasResults(turn) && hasResults(turns[at - 1]))
  const body: RequestBody = {
    systemInstruction: instruction.length > 0 ? { parts: instruction } : undefined,
    contents: (apart ? turns : mergeTurns(turns))
      .map(
        (message): Required<Content> => ({
          role: message.role === "assistant" ? "model" : "user",
          parts: writeParts(message, losses),
        }),
      )
      .filter(({ parts }) => parts.length > 0),
    tools: unchanged.tools ? undefined : writeTools(request.tools),
    toolConfig: writeToolConfig(request.toolChoice),
    generationConfig: writeGenerationConfig(request, quirks, unchanged),
  }
  const own = unsaid(request.extra, {
    tools: !unchanged.tools,
    toolConfig: !unchanged.toolChoice,
    generationConfig: true,
  })
  const method = request.delivery.stream ? "streamGenerateContent?alt=sse" : "generateContent"
  return { path: modelPath(model, method), body: withExtra<RequestBody>(GEMINI, body, own) }
}
