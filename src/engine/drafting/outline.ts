import type { OutputFormat } from "../../../adapters/internal/request.js"
import { isObject, type JsonObject } from "../../../adapters/util/json.js"
import type { Syntax } from "../../output/parser.js"
import { writeCalls } from "../prompt/write-calls.js"

/** Marks a place in an outline where the model chooses a value. A draft stops before it. */
export const GAP = "\uFDD2"

/** The gap for a value that is not a string. Its quotes are removed once the JSON is written. */
const UNQUOTED = GAP + GAP
const MAX_DEPTH = 3

/** A value with the schema's keys, and gaps for their values. */
function skeletonOf(schema: unknown, depth = 0): unknown {
  if (!isObject(schema) || depth > MAX_DEPTH) return UNQUOTED
  if (schema.type === "string") return GAP
  if (schema.type === "array") return [skeletonOf(schema.items, depth + 1)]
  return isObject(schema.properties) ? membersOf(schema, depth) : UNQUOTED
}

function membersOf({ properties }: JsonObject, depth = 0): JsonObject {
  const entries = Object.entries(isObject(properties) ? properties : {})
  return Object.fromEntries(entries.map(([key, schema]) => [key, skeletonOf(schema, depth + 1)]))
}

/** The text that a request's grammar will require: each tool's call and the answer's JSON, without their values. */
export function outlineOf(calls: Syntax["calls"], format: OutputFormat | undefined): string {
  const written = (calls?.formats ?? []).flatMap((callFormat) =>
    [...(calls?.tools ?? [])].map(([name, schema]) =>
      writeCalls([{ id: GAP, name, arguments: membersOf(schema) }], callFormat),
    ),
  )
  const answer = format?.type === "schema" ? [skeletonOf(format.schema)] : []
  // Models write JSON with and without spaces, and indented.
  const compact = [...written, ...answer.map((value) => JSON.stringify(value))].join(GAP)
  const spaced = compact.replaceAll(/":(?! )/g, '": ').replaceAll(',"', ', "')
  const indented = answer.map((value) => JSON.stringify(value, null, 2))
  return [...new Set([compact, ...indented, spaced])].join(GAP).replaceAll(`"${UNQUOTED}"`, GAP)
}
