import { isObject, type JsonObject } from "../../../adapters/util/json.js"
import { plainValue, stringifyJson } from "../../../adapters/util/json-numbers.js"
import type { ArgumentStyle, CallFormat } from "../../output/formats.js"
import { fill } from "../../output/pattern.js"
import { jsonTypeOf } from "../../output/schema-types.js"
import { singleQuoted } from "../grammar/notations.js"

type ToJson = (value: unknown) => string

export interface TemplateCall {
  id: string
  name: string
  arguments: JsonObject
}

/** JSON with a space after each comma and colon. Python writes it so, and so did the data that models learnt from. */
export function spacedJson(value: unknown): string {
  return stringifyJson(value, " ").replace(/(,?)\n */g, (_, comma) => (comma ? ", " : ""))
}

function writeMarked(value: unknown, quote: string): string {
  if (typeof value === "string") return quote + value + quote
  if (Array.isArray(value)) return `[${value.map((item) => writeMarked(item, quote))}]`
  if (!isObject(value)) return stringifyJson(value)
  return `{${Object.entries(value).map(([key, member]) => `${key}:${writeMarked(member, quote)}`)}}`
}

export function writeElements(value: unknown, prefix: string): string {
  if (typeof value === "string") return value
  if (!isObject(value) && !Array.isArray(value)) return stringifyJson(value)
  const children = Array.isArray(value) ? value.map((item) => ["item", item]) : Object.entries(value)
  return children
    .map(([key, child]) => `${prefix}<${key}>${writeElements(child, prefix)}${prefix}</${key}>`)
    .join("")
}

function writeArguments(values: JsonObject, style: ArgumentStyle, toJson: ToJson): string {
  if (style.style === "json") return toJson(values)
  if (style.style === "marked") return writeMarked(values, style.quote)
  if (style.style === "elements") return writeElements(values, style.prefix)
  if (style.style === "python")
    return `(${Object.entries(values)
      .map(([key, value]) => `${key}=${toJson(value)}`)
      .join(", ")})`
  const entries = Object.entries(values).map(([KEY, value]) => {
    const isString = typeof value === "string"
    const TYPE = style.types === "is-string" ? String(isString) : jsonTypeOf(value)
    const text = isString ? value : toJson(value)
    const inCdata = style.cdata && isString && /[<&\n]/.test(text)
    return fill(style.open, { KEY, TYPE }) + (inCdata ? `<![CDATA[${text}]]>` : text) + style.close
  })
  return entries.join("")
}

function asTemplateValue(value: unknown, style: ArgumentStyle, rawQuote: string | undefined): unknown {
  // Some of LFM2's templates put a string between quotes as it is, so they must get it with its escapes.
  if (style.style === "python" && rawQuote && typeof value === "string")
    return (rawQuote === "'" ? singleQuoted(value) : JSON.stringify(value)).slice(1, -1)
  // MiniCPM5's template prints values directly, and llama.cpp's Jinja prints an object as nothing.
  if (style.style === "tagged" && style.cdata && typeof plainValue(value) === "object")
    return stringifyJson(value)
  return value
}

/** A call's arguments, as a template of this format must get them to render them faithfully. */
export function asTemplateArguments(
  values: JsonObject,
  { arguments: style }: CallFormat,
  rawQuote: string | undefined,
): JsonObject {
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, asTemplateValue(value, style, rawQuote)]),
  )
}

/** Calls as a model of this format writes them, for templates that cannot render them. */
export function writeCalls(
  calls: readonly TemplateCall[],
  { section, heads, tails, separator, arguments: style }: CallFormat,
  toJson: ToJson = stringifyJson,
): string {
  const written = calls.map(({ id, name, arguments: values }) => {
    const variables = { NAME: name, ID: id }
    return (
      fill(heads[0] ?? "", variables) +
      writeArguments(values, style, toJson) +
      fill(tails[0] ?? "", variables)
    )
  })
  return (
    fill(section?.open ?? "", { ID: calls[0]?.name }) +
    written.join(separator ?? "\n") +
    (section?.close ?? "")
  )
}
