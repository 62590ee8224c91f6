import * as z from "zod"
import { invalid } from "../../internal/errors.js"
import { extraOf, unmodelled } from "../../internal/extra.js"
import type { Losses } from "../../internal/losses.js"
import type { InternalRequest, RawPrompt } from "../../internal/request.js"
import { readSettings, tokenCap } from "../../internal/settings.js"
import { parseExtensions } from "../../openai/shared/inbound/parse-extensions.js"
import { sharedFields } from "../../openai/shared/inbound/schema.js"
import { SHARED_SETTINGS } from "../../openai/shared/protocol.js"
import { unlessBlank } from "../../util/json.js"
import { anyObject, check, integer, opt, textsOrTokens } from "../../util/validate.js"
import type { WireRequest } from "../../wire.js"
import { LLAMACPP } from "../protocol.js"

const schema = z.looseObject({
  ...sharedFields,
  prompt: opt(textsOrTokens),
  input_prefix: opt(z.string()),
  input_suffix: opt(z.string()),
  input_extra: opt(z.array(z.object({ filename: opt(z.string()), text: z.string() }))),
  n_probs: opt(integer.min(0)),
  n_indent: opt(integer.min(0)),
  n_cmpl: sharedFields.n,
  json_schema: opt(anyObject),
})

function parsePrompt(wire: z.infer<typeof schema>, infill: boolean): RawPrompt {
  const { prompt, input_prefix = "", input_suffix = "", input_extra = [] } = wire
  if (infill) {
    const [afterPrefix] = prompt ?? []
    const files = input_extra.map(({ filename = "", text }) => ({ name: filename, text }))
    return {
      inputs: [input_prefix + (typeof afterPrefix === "string" ? afterPrefix : "")],
      suffix: input_suffix,
      files,
    }
  }
  if (!prompt) throw invalid("prompt", "is required")
  return { inputs: prompt }
}

export function parseRequest({ body, path }: WireRequest, losses: Losses): InternalRequest {
  const wire = check(schema, body)
  const settings = {
    ...readSettings(wire, SHARED_SETTINGS),
    maxTokens: tokenCap(wire.max_tokens),
    choices: wire.n_cmpl ?? wire.n,
    logprobs: wire.n_probs || undefined,
  }
  const { unknown, nested } = parseExtensions(unmodelled(wire, schema), settings)
  if (wire.stream && wire.n_indent) losses.add("n_indent", "dropped", "unsupported-setting")
  // In this protocol alone, zero is a real limit. Editors send it to have the prompt processed ahead of time.
  if (wire.n_predict === 0) settings.maxTokens = 0
  return {
    protocol: LLAMACPP,
    model: unlessBlank(wire.model),
    messages: [],
    prompt: parsePrompt(wire, path?.startsWith("/infill") ?? wire.input_suffix !== undefined),
    tools: [],
    settings,
    format: wire.json_schema && { type: "schema", schema: wire.json_schema },
    delivery: { stream: wire.stream ?? false, leastIndent: wire.n_indent },
    extra: extraOf(LLAMACPP, unknown, { nested }),
  }
}
