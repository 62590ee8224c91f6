import type { Losses } from "../../internal/losses.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Capabilities } from "../capabilities.js"
import { transformRequest } from "../index.js"
import type { Quirks } from "../quirks.js"
import { withCacheMarks } from "./cache-marks.js"
import { keepKnownFields } from "./known-fields.js"
import { fitSchemas } from "./schemas.js"
import { fitSettings } from "./settings.js"
import { fitReasoning, willThink } from "./thinking.js"
import { fitForcedCall, limitTools } from "./tools.js"

/**
 * The parts of a request that a provider gets as its client spelt them: the two speak one protocol, and nothing
 * in that part had to change. Any other part is written afresh, and the client's spelling in `said` is left out.
 */
export type Unchanged = Partial<Record<"reasoning" | "tools" | "toolChoice" | "format" | "logprobs", boolean>>

export interface Fitted {
  request: InternalRequest
  unchanged: Unchanged
  /** The fields to remove from the finished body. */
  rejected?: readonly string[]
}

/** A protocol's capabilities, less what the model's quirks take away. */
export function withQuirks(capabilities: Capabilities, quirks: Quirks): Capabilities {
  const { rejects = [], late_system, alternate_roles } = quirks
  const { media, seals, strictTools } = capabilities
  return Object.assign(capabilities, {
    media: (part) => quirks.vision !== false && !rejects.includes(part.kind) && media(part),
    takesTool: (tool) =>
      !rejects.includes("tools") && (tool.type !== "native" || !rejects.includes(`tools.${tool.name}`)),
    seals: rejects.includes("seals") ? [] : seals,
    strictTools: strictTools && !rejects.includes("strict"),
    serialCalls: capabilities.serialCalls && !rejects.includes("parallel_tool_calls"),
    lateSystem: capabilities.lateSystem && late_system !== false,
    oneSystem: capabilities.oneSystem || late_system === false,
    userFirst: capabilities.userFirst || quirks.user_first || alternate_roles,
    noUserAfterResult: alternate_roles,
    alternateRoles: alternate_roles,
    noBlankText: quirks.blank_text === false,
    noPrefill: quirks.prefill === false,
  } satisfies Partial<Capabilities>)
}

/** Adapts a request to a provider's protocol, and to what one of its models takes. */
export function fitRequest(
  asked: InternalRequest,
  capabilities: Capabilities,
  quirks: Quirks,
  losses: Losses,
): Fitted {
  const sameProtocol = asked.protocol === capabilities.protocol
  const { known_fields, accepts = [], rejects, rejects_while_thinking } = quirks
  const known =
    sameProtocol && known_fields ? keepKnownFields(asked, [...known_fields, ...accepts], losses) : asked
  // Mistral and DeepSeek continue a last message that says `prefix`, and no other.
  const continued = sameProtocol && known.messages.at(-1)?.extra?.fields.prefix === true
  const rules = continued ? { ...capabilities, noPrefill: false } : capabilities
  let request = transformRequest(fitSchemas(known, quirks, losses), rules, losses)
  const { rewritten = {} } = asked
  const ownReasoning = sameProtocol && !rewritten.reasoning
  request.reasoning = fitReasoning(request.reasoning, quirks, ownReasoning, losses)
  const thinks = (): boolean => willThink(request.reasoning, quirks, ownReasoning)
  request = fitForcedCall(limitTools(request, quirks, losses), quirks, thinks(), capabilities, losses)
  const rejected =
    rejects_while_thinking && thinks() ? [...(rejects ?? []), ...rejects_while_thinking] : rejects
  request.settings = fitSettings(request.settings, quirks, rejected, losses)
  if (quirks.auto_cache === "marks" && capabilities.cacheHints) request = withCacheMarks(request, asked)
  if (!sameProtocol) return { request, unchanged: {}, rejected }
  const { tools, toolChoice, reasoning, format, settings } = request
  const unchanged = {
    tools:
      !rewritten.tools &&
      tools.length === asked.tools.length &&
      tools.every((tool, at) => tool === asked.tools[at]),
    toolChoice: !rewritten.toolChoice && toolChoice === asked.toolChoice,
    reasoning: ownReasoning && reasoning === asked.reasoning,
    format: !rewritten.format && format === asked.format,
    logprobs: !rewritten.logprobs && settings.logprobs === asked.settings.logprobs,
  }
  return { request, unchanged, rejected }
}
