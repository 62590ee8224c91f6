import { isObject, type JsonObject } from "../../../adapters/util/json.js"
import type { ArgumentStyle, CallFormat } from "../../output/formats.js"
import { fill } from "../../output/pattern.js"
import { jsonTypeOf } from "../../output/schema-types.js"

export interface TemplateCall {
  id: string
  name: string
  arguments: JsonObject
}

function writeMarked(value: unknown, quote: string): string {
  if (typeof value === "string") return quote + value + quote
  if (Array.isArray(value)) return `[${value.map((item) => writeMarked(item, quote))}]`
  if (!isObject(value)) return JSON.stringify(value)
  return `{${Object.entries(value).map(([key, member]) => `${key}:${writeMarked(member, quote)}`)}}`
}

function writeArguments(values: JsonObject, style: ArgumentStyle): string {
  if (style.style === "json") return JSON.stringify(values)
  if (style.style === "marked") return writeMarked(values, style.quote)
  const entries = Object.entries(values).map(([KEY, value]) => {
    const isString = typeof value === "string"
    const TYPE = style.types === "is-string" ? String(isString) : jsonTypeOf(value)
    return fill(style.open, { KEY, TYPE }) + (isString ? value : JSON.stringify(value)) + style.close
  })
  return entries.join("")
}

/** Calls as a model of this format writes them, for templates that cannot render them. */
export function writeCalls(
  calls: readonly TemplateCall[],
  { section, heads, tails, separator, arguments: style }: CallFormat,
): string {
  const written = calls.map(({ id, name, arguments: values }) => {
    const variables = { NAME: name, ID: id }
    return fill(heads[0] ?? "", variables) + writeArguments(values, style) + fill(tails[0] ?? "", variables)
  })
  return (
    fill(section?.open ?? "", { ID: calls[0]?.name }) +
    written.join(separator ?? "\n") +
    (section?.close ?? "")
  )
}

/** Describes the tools in the system prompt, for a template that does not render them. */
export function describeTools(tools: readonly JsonObject[], format: CallFormat): string {
  const example = writeCalls([{ id: "0", name: "tool_name", arguments: { argument_name: "value" } }], format)
  return [
    "You can call these tools:",
    tools.map((tool) => JSON.stringify(tool.function)).join("\n"),
    "To call a tool, write the call in exactly this form, then stop and wait for its result:",
    example,
  ].join("\n\n")
}
