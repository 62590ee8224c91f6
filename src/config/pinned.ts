import { messageOf } from "../../adapters/internal/errors.js"
import { unmodelledFields } from "../../adapters/internal/extra.js"
import type { InternalRequest } from "../../adapters/internal/request.js"
import { parseRequest } from "../../adapters/openai/chat/inbound/parse-request.js"
import type { JsonObject } from "../../adapters/util/json.js"
import { configError } from "./errors.js"
import { isEngineModel, type ModelConfig } from "./schema.js"

export type PinnedSettings = Pick<InternalRequest, "settings" | "reasoning" | "format" | "parallelToolCalls">

export interface Pinned {
  defaults?: PinnedSettings
  overrides?: PinnedSettings
}

/** Chat's fields that are the conversation itself, or say how the client reads the reply. */
const NOT_SETTINGS =
  /^(model|messages|tools|tool_choice|functions|function_call|stream|stream_options|n|prediction)$/

function parseSettings(table: JsonObject, origin: string, key: string): PinnedSettings {
  const fixed = Object.keys(table).find((field) => NOT_SETTINGS.test(field))
  if (fixed) throw configError(origin, `${key}.${fixed}`, "only the client can set this")
  let request: InternalRequest
  try {
    request = parseRequest({ body: { ...table, messages: [{ role: "user", content: "Hi" }] } })
  } catch (error) {
    throw configError(origin, key, messageOf(error))
  }
  const [unknown] = request.extra ? unmodelledFields(request.extra) : []
  if (!unknown) return request
  const reason = "is not a setting that Dragoman translates. A provider's own field goes in extra_body"
  throw configError(origin, `${key}.${unknown[0]}`, reason)
}

/** A model in the engine has no provider's body to merge `extra_body` into, so there it counts as `overrides`. */
export function parsePinned(name: string, model: ModelConfig, origin: string): Pinned | undefined {
  const parse = (table: JsonObject | undefined, key: string): PinnedSettings | undefined =>
    table && parseSettings(table, origin, `models.${name}.${key}`)
  const local = isEngineModel(model) ? model.extra_body : undefined
  parse(local, "extra_body")
  const defaults = parse(model.defaults, "defaults")
  const overrides = parse(local ? { ...model.overrides, ...local } : model.overrides, "overrides")
  return defaults || overrides ? { defaults, overrides } : undefined
}
