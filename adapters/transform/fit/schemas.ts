import type { Losses } from "../../internal/losses.js"
import { joinText } from "../../internal/parts.js"
import type { FunctionTool, InternalRequest, Message, OutputFormat, Tool } from "../../internal/request.js"
import { isBlank, type JsonObject } from "../../util/json.js"
import { stringifyJson } from "../../util/json-numbers.js"
import type { Quirks } from "../quirks.js"
import {
  type Complexity,
  DIALECTS,
  type SchemaDialect,
  type StrictSchema,
  toStrict,
} from "../schemas/dialects.js"
import { needsMerging, withObjectRoot } from "../schemas/object-root.js"
import { rewriteSchema } from "../schemas/walk.js"
import { instruct } from "./instruct.js"

const FORMAT = "response_format"
const JSON_ONLY = "Answer with valid JSON and nothing else: no other text, and no code fence."

/** Writes one request's schemas in a dialect. The strict ones share its limits, in the order that they come. */
class SchemaFitter {
  readonly #left: Complexity

  constructor(
    private readonly dialect: SchemaDialect,
    private readonly losses: Losses,
  ) {
    this.#left = { tools: Infinity, optional: Infinity, unions: Infinity, ...dialect.limits }
  }

  /** `undefined` if the target cannot take this schema for an answer. */
  format(format: OutputFormat & { type: "schema" }): OutputFormat | undefined {
    if (this.dialect.objectAnswers && (format.schema.type !== "object" || needsMerging(format.schema)))
      return undefined
    const strict = (format.strict || this.dialect.enforcesAnswers) && this.#strict(format.schema, FORMAT)
    if (!strict && this.dialect.enforcesAnswers) return undefined
    const schema = this.#complete(strict ? strict.schema : format.schema)
    if (!format.strict || strict) return schema === format.schema ? format : { ...format, schema }
    this.losses.add(`${FORMAT}.strict`, "dropped", "relaxed-schema")
    return { ...format, schema, strict: false }
  }

  tool(tool: FunctionTool, path: string): FunctionTool {
    const given = tool.parameters ?? (tool.strict ? {} : undefined)
    if (!given) return tool
    if (needsMerging(given)) this.losses.add(`${path}.parameters`, "changed", "relaxed-schema")
    const plain = withObjectRoot(given)
    // A tool that lists no parameters takes none, where an object deeper down would be a map.
    const listed =
      plain.properties || plain.additionalProperties === false ? plain : { ...plain, properties: {} }
    const strict = tool.strict && this.#left.tools > 0 && this.#strict(listed, `${path}.parameters`)
    if (strict) this.#left.tools--
    const parameters = this.#complete(strict ? strict.schema : plain)
    if (!tool.strict || strict) return parameters === tool.parameters ? tool : { ...tool, parameters }
    this.losses.add(`${path}.strict`, "dropped", "relaxed-schema")
    return { ...tool, parameters, strict: false }
  }

  #complete(schema: JsonObject): JsonObject {
    const { complete } = this.dialect
    return complete ? rewriteSchema(schema, complete) : schema
  }

  #strict(schema: JsonObject, path: string): StrictSchema | undefined {
    const strict = toStrict(schema, this.dialect)
    if (!strict) return undefined
    const { optional, unions } = strict.complexity
    if (optional > this.#left.optional || unions > this.#left.unions) return undefined
    this.#left.optional -= optional
    this.#left.unions -= unions
    if (strict.relaxed) this.losses.add(path, "changed", "relaxed-schema")
    return strict
  }
}

function describeFormat(format: OutputFormat): string {
  if (format.type === "json") return JSON_ONLY
  const schema = `It must follow this JSON Schema:\n${stringifyJson(format.schema)}`
  return [JSON_ONLY, format.description, schema].filter(Boolean).join(" ")
}

/** Adds the word "JSON" to the first user message. Later messages are not searched, so the prefix stays the same. */
function mentionJson(messages: Message[], inSystemToo: boolean): Message[] {
  const at = messages.findIndex(({ role }) => role === "user")
  const opening = messages.slice(inSystemToo ? 0 : at, at + 1)
  const first = messages[at]
  if (!first || opening.some(({ parts }) => /json/i.test(joinText(parts)))) return messages
  return messages.with(at, { ...first, parts: [...first.parts, { type: "text", text: "Answer in JSON." }] })
}

/** The answer's format as the target takes it. What it cannot take is asked for in the prompt. */
function fitFormat(
  request: InternalRequest,
  quirks: Quirks,
  fitter: SchemaFitter | undefined,
  losses: Losses,
): Pick<InternalRequest, "format" | "messages"> {
  const { format: asked, messages, tools } = request
  if (!asked || request.prompt) return { format: asked, messages }
  const allowed = quirks.json_with_tools !== false || tools.length === 0
  const hasJsonMode = allowed && quirks.json_mode !== false
  if (asked.type === "json" && hasJsonMode) return { format: asked, messages }
  if (asked.type === "schema" && allowed && quirks.json_schema !== false) {
    const format = fitter ? fitter.format(asked) : asked
    if (format) return { format, messages }
  }
  losses.add(FORMAT, "changed", "emulated")
  // JSON mode writes only objects.
  const isObject = asked.type === "json" || (asked.schema.type ?? "object") === "object"
  return {
    format: hasJsonMode && isObject ? { type: "json" } : undefined,
    messages: instruct(messages, describeFormat(asked), FORMAT),
  }
}

function lacksType(tool: Tool): tool is FunctionTool & { parameters: JsonObject } {
  return tool.type === "function" && tool.parameters !== undefined && tool.parameters.type == null
}

/** A tool's arguments are always an object. Vertex, Anthropic and DeepSeek refuse a schema such as `{}` that does not say so. */
function withType(tool: Tool): Tool {
  if (!lacksType(tool)) return tool
  const listed = isBlank(tool.parameters) ? { properties: {} } : tool.parameters
  return { ...tool, parameters: { ...listed, type: "object" } }
}

/** Puts the schemas of the tools and of the answer into the target's dialect. */
export function fitSchemas(asked: InternalRequest, quirks: Quirks, losses: Losses): InternalRequest {
  const request = asked.tools.some(lacksType) ? { ...asked, tools: asked.tools.map(withType) } : asked
  const { schemas = "any", json_word } = quirks
  if (!request.format && (schemas === "any" || request.tools.length === 0)) return request
  const fitter = schemas === "any" ? undefined : new SchemaFitter(DIALECTS[schemas], losses)
  const { format, messages } = fitFormat(request, quirks, fitter, losses)
  return {
    ...request,
    format,
    messages: format?.type === "json" && json_word ? mentionJson(messages, json_word === "prompt") : messages,
    tools: request.tools.map((tool, at) =>
      fitter && tool.type === "function" ? fitter.tool(tool, `tools[${at}]`) : tool,
    ),
  }
}
