import * as z from "zod"
import { extraOf, unmodelled } from "../../../internal/extra.js"
import type { InternalRequest } from "../../../internal/request.js"
import { readSettings, tokenCap } from "../../../internal/settings.js"
import { spelling } from "../../../internal/spelling.js"
import { omit, unlessBlank } from "../../../util/json.js"
import { check, integer, opt, textsOrTokens } from "../../../util/validate.js"
import type { WireRequest } from "../../../wire.js"
import { parseExtensions } from "../../shared/inbound/parse-extensions.js"
import { sharedFields } from "../../shared/inbound/schema.js"
import { SHARED_SETTINGS } from "../../shared/protocol.js"
import { COMPLETIONS, FIM_PATH } from "../protocol.js"

const schema = z.looseObject({
  prompt: textsOrTokens,
  ...sharedFields,
  suffix: opt(z.string()),
  echo: opt(z.boolean()),
  logprobs: opt(
    z.union(
      [integer.min(0), z.boolean().transform((wanted) => (wanted ? 0 : undefined))],
      "expected an integer",
    ),
  ),
})

export function parseRequest({ body, path }: WireRequest): InternalRequest {
  const wire = check(schema, body)
  const fim = path?.startsWith(FIM_PATH)
  const settings = {
    ...readSettings(wire, SHARED_SETTINGS),
    maxTokens: tokenCap(wire.max_tokens),
    logprobs: wire.logprobs,
  }
  const {
    unknown = {},
    nested,
    spellings,
    reasoningFields = {},
  } = parseExtensions(unmodelled(wire, schema), settings)
  // A raw prompt has no thinking that we control, so these fields only pass through.
  spellings.reasoning = spelling(reasoningFields, undefined)
  return {
    protocol: COMPLETIONS,
    model: unlessBlank(wire.model),
    messages: [],
    prompt: {
      inputs: wire.prompt,
      suffix: fim ? (wire.suffix ?? "") : unlessBlank(wire.suffix),
      echo: wire.echo,
    },
    tools: [],
    settings,
    delivery: {
      stream: wire.stream ?? false,
      includeUsage: wire.stream_options?.include_usage,
      variant: fim ? "fim" : undefined,
    },
    extra: extraOf(COMPLETIONS, omit(unknown, unknown.best_of === 1 ? ["best_of"] : []), {
      nested,
      spellings,
    }),
  }
}
