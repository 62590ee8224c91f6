import type { Losses } from "../../internal/losses.js"
import type { InternalRequest } from "../../internal/request.js"
import { replay } from "../../internal/spelling.js"
import { assertResolvable, referencesOf } from "../context/references.js"
import { transformRequest } from "../index.js"
import { type ModelRules, takesCacheMarks } from "../quirks.js"
import { withoutStaleAliases, withoutThinkingVariables } from "./aliases.js"
import { BETA_HEADER, withFittedBetas } from "./betas.js"
import { withCacheMarks } from "./cache-marks.js"
import { keepKnownFields } from "./known-fields.js"
import { fitSchemas } from "./schemas.js"
import { fitSettings } from "./settings.js"
import { fitReasoning, fitTemplateEffort, willThink } from "./thinking.js"
import { fitForcedCall, limitTools, withoutWiderSearch } from "./tools.js"

export interface Fitted {
  request: InternalRequest
  /** The fields to remove from the finished body. */
  rejected?: readonly string[]
}

/** Adapts a request to a provider's protocol, and to what one of its models takes. */
export function fitRequest(asked: InternalRequest, rules: ModelRules, losses: Losses): Fitted {
  const { protocol, known_fields, accepts = [], rejects, rejects_while_thinking } = rules
  const sameProtocol = asked.protocol === protocol
  // Leaving out the unknown fields must not take a reference with it.
  if (known_fields) for (const reference of referencesOf(asked)) assertResolvable(reference, rules)
  const known =
    sameProtocol && known_fields ? keepKnownFields(asked, [...known_fields, ...accepts], losses) : asked
  // Mistral and DeepSeek continue a last message that says `prefix`, and no other.
  const continued = sameProtocol && known.messages.at(-1)?.extra?.fields.prefix === true
  const turnRules = withoutWiderSearch(asked, continued ? { ...rules, prefill: true } : rules)
  let request = transformRequest(fitSchemas(known, rules, losses), turnRules, losses)
  const isClientsOwn = replay(protocol, asked.extra, "reasoning", asked.reasoning) !== undefined
  request.reasoning = fitReasoning(request.reasoning, rules, isClientsOwn, losses)
  const thinks = (): boolean => willThink(request.reasoning, rules, sameProtocol)
  request = fitForcedCall(limitTools(request, rules, losses), rules, thinks(), losses)
  const rejected =
    rejects_while_thinking && thinks() ? [...(rejects ?? []), ...rejects_while_thinking] : rejects
  request.settings = fitSettings(request.settings, rules, rejected, losses)
  const variables = request.settings.templateArguments
  if (variables)
    request.settings.templateArguments =
      request.reasoning === asked.reasoning
        ? fitTemplateEffort(variables, rules, losses)
        : withoutThinkingVariables(variables)
  if (rules.auto_cache === "marks" && takesCacheMarks(rules)) request = withCacheMarks(request, asked)
  if (asked.headers?.[BETA_HEADER] && (sameProtocol || rules.betas))
    request.headers = withFittedBetas(request.headers, asked, rules, losses)
  if (sameProtocol) request.extra = withoutStaleAliases(request, asked, losses)
  return { request, rejected }
}
