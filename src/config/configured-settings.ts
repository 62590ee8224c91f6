import { messageOf } from "../../adapters/internal/errors.js"
import { unmodelledFields } from "../../adapters/internal/extra.js"
import type { InternalRequest } from "../../adapters/internal/request.js"
import type { Setting, Settings } from "../../adapters/internal/settings.js"
import { parseRequest } from "../../adapters/openai/chat/inbound/parse-request.js"
import { withoutThinkingVariables } from "../../adapters/transform/fit/aliases.js"
import { assignDefined } from "../../adapters/util/copy-with.js"
import { type JsonObject, unlessBlank, valueAt } from "../../adapters/util/json.js"
import { configError } from "./errors.js"
import { isEngineModel, type ModelConfig } from "./schema.js"

/** Only the members that the table names are present. */
export type SettingValues = Pick<
  InternalRequest,
  "settings" | "reasoning" | "format" | "parallelToolCalls" | "cleared"
>

/** A model's `defaults` and `overrides`. */
export interface ConfiguredSettings {
  defaults?: SettingValues
  overrides?: SettingValues
}

/** Chat's fields that are the conversation itself, or say how the client reads the reply. */
const NOT_SETTINGS =
  /^(model|messages|tools|tool_choice|functions|function_call|stream|stream_options|n|prediction)$/

/** The fields that can parse to no value, as `logprobs = false` and `max_tokens = 0` do, by their setting. */
const SWITCHES: Partial<Record<Setting, string[]>> = {
  maxTokens: ["max_tokens", "max_completion_tokens", "n_predict"],
  logprobs: ["logprobs"],
  stop: ["stop"],
  grammar: ["grammar"],
  annotations: ["nvext.annotations"],
}

/** A value that the table switches off is kept as `undefined`, to clear a client's. */
function namedValues(table: JsonObject, request: InternalRequest): SettingValues {
  const { reasoning, format, parallelToolCalls } = request
  const settings = assignDefined<Settings>({}, request.settings)
  const cleared = (Object.keys(SWITCHES) as Setting[]).filter(
    (setting) =>
      !(setting in settings) && SWITCHES[setting]?.some((field) => valueAt(table, field) !== undefined),
  )
  for (const setting of cleared) settings[setting] = undefined
  const values = assignDefined<SettingValues>({ settings, cleared }, { reasoning, parallelToolCalls })
  if (!format && !("response_format" in table)) return values
  // A Gemini client's list of answers is a format too.
  settings.answers = undefined
  return { ...values, format, cleared: format ? cleared : [...cleared, "format"] }
}

function parseSettings(table: JsonObject, origin: string, key: string): SettingValues {
  const fixed = Object.keys(table).find((field) => NOT_SETTINGS.test(field))
  if (fixed) throw configError(origin, `${key}.${fixed}`, "only the client can set this")
  let request: InternalRequest
  try {
    request = parseRequest({ body: { ...table, messages: [{ role: "user", content: "Hi" }] } })
  } catch (error) {
    throw configError(origin, key, messageOf(error))
  }
  const [unknown] = request.extra ? unmodelledFields(request.extra) : []
  if (!unknown) return namedValues(table, request)
  const reason = "is not a setting that Dragoman translates. A provider's own field goes in extra_body"
  throw configError(origin, `${key}.${unknown[0]}`, reason)
}

/** A model in the engine has no provider's body to merge `extra_body` into, so there it counts as `overrides`. */
export function parseConfiguredSettings(
  name: string,
  model: ModelConfig,
  origin: string,
): ConfiguredSettings | undefined {
  const parse = (table: JsonObject | undefined, key: string): SettingValues | undefined =>
    table && parseSettings(table, origin, `models.${name}.${key}`)
  const local = isEngineModel(model) ? model.extra_body : undefined
  parse(local, "extra_body")
  const defaults = parse(model.defaults, "defaults")
  const overrides = parse(local ? { ...model.overrides, ...local } : model.overrides, "overrides")
  return defaults || overrides ? { defaults, overrides } : undefined
}

/** The request with the defaults in its gaps, and the overrides in place of its own values. */
export function withConfiguredSettings(
  request: InternalRequest,
  { defaults, overrides }: ConfiguredSettings,
): InternalRequest {
  const own = request.settings.templateArguments
  // Template variables are independent of each other, so they are merged one by one.
  const templateArguments = unlessBlank({
    ...defaults?.settings.templateArguments,
    ...(overrides?.reasoning ? withoutThinkingVariables(own) : own),
    ...overrides?.settings.templateArguments,
  })
  const withDefaults = assignDefined({ ...defaults?.settings }, request.settings)
  return {
    ...assignDefined({ ...defaults }, request),
    ...overrides,
    cleared: overrides?.cleared,
    settings: { ...withDefaults, ...overrides?.settings, templateArguments },
  } as InternalRequest
}
