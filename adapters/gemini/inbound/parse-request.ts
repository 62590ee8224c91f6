import { tryDecode } from "hono/utils/url"
import { extraOf } from "../../internal/extra.js"
import { mergeReasoning, reasoningFromEffort } from "../../internal/reasoning.js"
import type { InternalRequest, OutputFormat, Reasoning, Tool, ToolChoice } from "../../internal/request.js"
import { readSettings, tokenCap } from "../../internal/settings.js"
import { spelling } from "../../internal/spelling.js"
import { asList, isObject, type JsonObject, lookup, omit, pick, unlessBlank } from "../../util/json.js"
import { check } from "../../util/validate.js"
import { queryOf, type WireRequest } from "../../wire.js"
import { bareName, GEMINI, SETTING_NAMES } from "../protocol.js"
import { toJsonSchema } from "./convert-schema.js"
import { parseContents } from "./parse-contents.js"
import { declarationSchema, type GeminiRequest, generationFields, requestSchema } from "./schema.js"

type Generation = NonNullable<GeminiRequest["generationConfig"]>

const FORMAT_FIELDS = ["responseMimeType", "responseSchema", "responseJsonSchema", "responseModalities"]

const MODES: Record<string, "auto" | "required" | "none"> = {
  AUTO: "auto",
  VALIDATED: "auto",
  ANY: "required",
  NONE: "none",
}

/**
 * The model and the method are in the path. A library user may give no path, and name the model in the body.
 */
export function parsePath({ path = "", body }: WireRequest): { model?: string; method?: string } {
  const [route = ""] = path.split("?")
  const [, escaped, method] = /\/models\/(.+):(\w+)$/.exec(route) ?? []
  const named = isObject(body) && typeof body.model === "string" ? body.model : undefined
  const model = escaped === undefined ? named : tryDecode(escaped, decodeURIComponent)
  return { model: unlessBlank(model && bareName(model)), method }
}

function parseTools(tools: GeminiRequest["tools"] = []): Tool[] {
  return tools.flatMap(({ functionDeclarations = [], ...hosted }, at) => [
    ...functionDeclarations.map((value, index): Tool => {
      const path = `tools[${at}].functionDeclarations[${index}]`
      const { name, description, parameters, parametersJsonSchema, ...fields } = check(
        declarationSchema,
        value,
        path,
      )
      const schema = parametersJsonSchema ?? parameters
      return {
        type: "function",
        name,
        description,
        parameters: schema && toJsonSchema(schema),
        extra: extraOf(GEMINI, fields),
      }
    }),
    ...Object.entries(hosted).flatMap(([name, value]): Tool[] =>
      value == null ? [] : [{ type: "native", protocol: GEMINI, name, value: { [name]: value } }],
    ),
  ])
}

function parseToolChoice({ toolConfig }: GeminiRequest): ToolChoice | undefined {
  const { mode, allowedFunctionNames: allowed = [] } = toolConfig?.functionCallingConfig ?? {}
  const type = lookup(MODES, mode?.toUpperCase())
  if (type === "required" && allowed.length === 1) return { type: "tool", name: allowed[0] as string }
  return type === "none" ? { type } : type && { type, allowed: unlessBlank(allowed) }
}

function parseReasoning({ thinkingConfig }: Generation): Reasoning | undefined {
  const { thinkingBudget: budget, thinkingLevel, includeThoughts } = thinkingConfig ?? {}
  return mergeReasoning(
    // A budget of -1 leaves it to the model.
    budget === undefined ? undefined : { enabled: budget !== 0, budget: tokenCap(budget) },
    reasoningFromEffort(thinkingLevel?.toLowerCase()),
    includeThoughts ? { enabled: true } : undefined,
  )
}

function schemaOf({ responseJsonSchema, responseSchema }: Generation): JsonObject | undefined {
  return responseJsonSchema ?? responseSchema
}

function parseFormat(generation: Generation): OutputFormat | undefined {
  const { responseMimeType: type } = generation
  if (type !== "application/json" && type !== undefined) return undefined
  const schema = schemaOf(generation)
  if (schema) return { type: "schema", schema: toJsonSchema(schema) }
  return type && { type: "json" }
}

/** With `text/x.enum`, the answer is one value of the schema's enum, without JSON's quotes. */
function parseAnswers(generation: Generation): string[] | undefined {
  if (generation.responseMimeType !== "text/x.enum") return undefined
  return unlessBlank(asList(schemaOf(generation)?.enum).map(String))
}

/** The fields of `generationConfig` that the internal request has no place for. */
function unmodelledGeneration(generation: Generation): JsonObject {
  const { responseModalities, ...fields } = omit(generation, Object.keys(generationFields))
  const { responseMimeType: type = "text/plain" } = generation
  return {
    ...fields,
    responseModalities: asList(responseModalities).some((kind) => String(kind).toUpperCase() !== "TEXT")
      ? responseModalities
      : undefined,
    responseMimeType:
      type === "text/plain" || type === "application/json" || parseAnswers(generation) ? undefined : type,
  }
}

export function parseRequest(request: WireRequest): InternalRequest {
  const { model, method } = parsePath(request)
  // `countTokens` may wrap a whole request.
  const wrapped = isObject(request.body)
    ? (request.body.generateContentRequest ?? request.body.generate_content_request)
    : undefined
  const wire = check(requestSchema, wrapped ?? request.body)
  const {
    contents,
    systemInstruction,
    tools: wireTools,
    toolConfig,
    generationConfig,
    model: _,
    ...fields
  } = wire
  const generation = generationConfig ?? {}
  const tools = parseTools(wireTools)
  const stream = method === "streamGenerateContent"
  const toolChoice = tools.length > 0 ? parseToolChoice(wire) : undefined
  const reasoning = parseReasoning(generation)
  const format = parseFormat(generation)
  const answers = parseAnswers(generation)
  const logprobs = generation.responseLogprobs ? (generation.logprobs ?? 0) : undefined
  return {
    protocol: GEMINI,
    model,
    messages: parseContents(contents, systemInstruction),
    tools,
    toolChoice,
    settings: {
      ...readSettings(generation, SETTING_NAMES),
      maxTokens: tokenCap(generation.maxOutputTokens),
      answers,
      logprobs,
    },
    reasoning,
    format,
    delivery: { stream, variant: stream && queryOf(request).get("alt") !== "sse" ? "json-array" : undefined },
    extra: extraOf(GEMINI, fields, {
      nested: {
        generationConfig: unmodelledGeneration(generation),
        toolConfig: omit(toolConfig ?? {}, ["functionCallingConfig"]),
      },
      spellings: {
        tools: spelling({ tools: unlessBlank(wireTools) }, tools),
        toolChoice: tools.length > 0 ? spelling({ toolConfig }, toolChoice) : undefined,
        reasoning: spelling(pick(generation, ["thinkingConfig"]), reasoning),
        format: spelling(pick(generation, FORMAT_FIELDS), [format, answers]),
        logprobs: spelling(pick(generation, ["responseLogprobs", "logprobs"]), logprobs),
      },
    }),
  }
}
