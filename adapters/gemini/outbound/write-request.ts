import type { Content, FunctionDeclaration, Part as WirePart } from "@google/genai"
import { withExtra } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import { joinText, type NativePart, type Part, partsOf } from "../../internal/parts.js"
import { budgetOf, effortOf } from "../../internal/reasoning.js"
import type { InternalRequest, Message, Reasoning, ToolChoice } from "../../internal/request.js"
import { settingsIn, withoutRejected, writeSettings } from "../../internal/settings.js"
import type { ResolvedTarget } from "../../provider.js"
import { argumentsObject, mergeTurns, splitSystem } from "../../shared/history.js"
import { mediaTypeOf } from "../../shared/media.js"
import type { Capabilities } from "../../transform/capabilities.js"
import type { Quirks } from "../../transform/quirks.js"
import { givenId } from "../../util/ids.js"
import { unlessBlank } from "../../util/json.js"
import { verbatim } from "../../util/vendor-types.js"
import type { WireCall } from "../../wire.js"
import { GEMINI, modelPath, SETTING_NAMES, UNSIGNED } from "../protocol.js"
import type { CallingMode, GenerationConfig, RequestBody, ThinkingConfig, ToolConfig } from "../types.js"

/** The largest budget that every Gemini model with thinking accepts. */
const MAX_BUDGET = 24_576

export function capabilities({ issuer, quirks }: ResolvedTarget, request: InternalRequest): Capabilities {
  const sameProtocol = request.protocol === GEMINI
  return {
    protocol: GEMINI,
    issuer,
    settings: ["logprobs", ...settingsIn(withoutRejected(SETTING_NAMES, quirks))],
    toolName: sameProtocol ? /./ : /^[a-z_][\w.:-]{0,63}$/i,
    toolIds: "any",
    seals: ["thought"],
    reasoning: "any",
    media: () => true,
    // Only the newest models take media inside a function response. All of them take it after one.
    mediaInResults: sameProtocol,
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

const CALLING_MODES: Record<ToolChoice["type"], CallingMode> = {
  auto: "AUTO",
  none: "NONE",
  required: "ANY",
  tool: "ANY",
}

function writeToolConfig(choice: ToolChoice | undefined): ToolConfig | undefined {
  if (!choice) return undefined
  const allowedFunctionNames = choice.type === "tool" ? [choice.name] : undefined
  return { functionCallingConfig: { mode: CALLING_MODES[choice.type], allowedFunctionNames } }
}

function writeThinking(
  reasoning: Reasoning | undefined,
  quirks: Quirks,
  losses: Losses,
): ThinkingConfig | undefined {
  if (!reasoning || reasoning.enabled === false) return reasoning && { thinkingBudget: 0 }
  // A budget is the default, because older models refuse a level and newer ones still take a budget.
  const byLevel = quirks.thinking === "effort"
  if (reasoning.budget && (byLevel || reasoning.budget > MAX_BUDGET))
    losses.add("reasoning", "changed", "out-of-range")
  if (byLevel)
    return { includeThoughts: true, thinkingLevel: effortOf(reasoning, ["minimal", "low", "medium", "high"]) }
  const budget = budgetOf(reasoning)
  return { includeThoughts: true, thinkingBudget: budget && Math.min(budget, MAX_BUDGET) }
}

/**
 * The fields written for a client of another protocol. A Gemini client's own are written back from the extra.
 */
function translatedFields(request: InternalRequest, quirks: Quirks, losses: Losses): Partial<RequestBody> {
  const { settings, format } = request
  // The `JsonSchema` fields take a schema whole, where the older ones refuse `$ref` and `additionalProperties`.
  const functionDeclarations = request.tools
    .filter((tool) => tool.type === "function")
    .map(
      ({ name, description, parameters }): FunctionDeclaration => ({
        name,
        description,
        parametersJsonSchema: parameters,
      }),
    )
  return {
    tools: functionDeclarations.length > 0 ? [{ functionDeclarations }] : undefined,
    toolConfig: writeToolConfig(request.toolChoice),
    generationConfig: unlessBlank<GenerationConfig>({
      ...writeSettings(
        { ...settings, topK: (settings.topK ?? 0) > 0 ? settings.topK : undefined },
        SETTING_NAMES,
      ),
      responseLogprobs: settings.logprobs === undefined ? undefined : true,
      logprobs: settings.logprobs || undefined,
      responseMimeType: format && "application/json",
      responseJsonSchema: format?.type === "schema" ? format.schema : undefined,
      thinkingConfig: writeThinking(request.reasoning, quirks, losses),
    }),
  }
}

export function writeRequest(
  request: InternalRequest,
  { model, quirks }: ResolvedTarget,
  losses: Losses,
): WireCall {
  const sameProtocol = request.protocol === GEMINI
  const [system, turns] = splitSystem(request.messages)
  const instruction = system.flatMap((message) => writeParts(message, losses))
  const body: RequestBody = {
    systemInstruction: instruction.length > 0 ? { parts: instruction } : undefined,
    contents: (sameProtocol ? turns : mergeTurns(turns))
      .map(
        (message): Required<Content> => ({
          role: message.role === "assistant" ? "model" : "user",
          parts: writeParts(message, losses),
        }),
      )
      .filter(({ parts }) => parts.length > 0),
    ...(sameProtocol ? undefined : translatedFields(request, quirks, losses)),
  }
  const method = request.delivery.stream ? "streamGenerateContent?alt=sse" : "generateContent"
  return { path: modelPath(model, method), body: withExtra<RequestBody>(GEMINI, body, request.extra) }
}
