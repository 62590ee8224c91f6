import * as z from "zod"
import { mergeReasoning } from "../../../internal/reasoning.js"
import type { Reasoning } from "../../../internal/request.js"
import type { Settings } from "../../../internal/settings.js"
import { type Spellings, spelling } from "../../../internal/spelling.js"
import { type JsonObject, omit, pick, unlessBlank } from "../../../util/json.js"
import { anyObject, check, integer, opt } from "../../../util/validate.js"
import { EXTENSIONS } from "../extensions.js"

/** The two objects among the extensions. Each holds a field for thinking too. */
const schema = z.object({
  chat_template_kwargs: opt(anyObject),
  nvext: opt(z.looseObject({ max_thinking_tokens: opt(integer) })),
})

const NAMES = EXTENSIONS.flatMap(([, , ...fields]) => fields)
const FIELDS = ["nvext", ...NAMES.filter((name) => !name.includes("."))]
const IN_NVEXT = NAMES.flatMap((name) => name.split("nvext.").slice(1))

export interface Extensions {
  reasoning?: Reasoning
  /** The fields that `reasoning` came from. */
  reasoningFields?: JsonObject
  /** The spellings of the settings that were read. */
  spellings: Spellings
  nested: Record<string, JsonObject>
  /** The fields that are neither standard nor a known extension. */
  unknown?: JsonObject
}

/** Reads the fields that a route's own schema does not name, and adds their settings to `settings`. */
export function parseExtensions(fields: JsonObject | undefined, settings: Settings): Extensions {
  const spellings: Spellings = {}
  if (!fields || !Object.keys(fields).some((field) => FIELDS.includes(field)))
    return { spellings, nested: {}, unknown: fields }
  const { nvext = {}, chat_template_kwargs: kwargs = {} } = check(schema, fields)
  const given = pick(fields, FIELDS)
  for (const name of IN_NVEXT) given[`nvext.${name}`] = nvext[name]
  given.chat_template_kwargs = unlessBlank(omit(kwargs, ["enable_thinking"]))
  // Dynamo's greedy sampling beats the temperature. Otherwise OpenAI's own field wins.
  if (nvext.greed_sampling) settings.temperature = 0
  for (const [setting, type, ...names] of EXTENSIONS) {
    for (const name of names.filter((name) => given[name] != null)) {
      const value = check(type, given[name], name)
      Object.assign(settings, { [setting]: settings[setting] ?? value })
      // A field whose value was not used, as `n_predict` beside `max_tokens`, is not sent on: the provider might obey it.
      if (value !== settings[setting]) continue
      spellings[setting] = spelling({ ...spellings[setting]?.fields, [name]: given[name] }, value)
    }
  }
  const enabled = typeof kwargs.enable_thinking === "boolean" ? kwargs.enable_thinking : undefined
  return {
    reasoning: mergeReasoning({ enabled, budget: nvext.max_thinking_tokens }),
    reasoningFields: {
      "chat_template_kwargs.enable_thinking": kwargs.enable_thinking ?? undefined,
      "nvext.max_thinking_tokens": nvext.max_thinking_tokens,
    },
    spellings,
    // `metadata_upload` names a URL for the provider to upload to. A request may never choose a host.
    nested: { nvext: omit(nvext, [...IN_NVEXT, "max_thinking_tokens", "metadata_upload"]) },
    unknown: omit(fields, FIELDS),
  }
}
