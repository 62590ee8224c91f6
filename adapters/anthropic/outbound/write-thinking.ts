import type { OutputConfig } from "@anthropic-ai/sdk/resources/messages"
import type { Losses } from "../../internal/losses.js"
import { budgetOf, effortOf } from "../../internal/reasoning.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Settings } from "../../internal/settings.js"
import { replay, spellingOf } from "../../internal/spelling.js"
import type { ResolvedTarget } from "../../provider.js"
import { willThink } from "../../transform/fit/thinking.js"
import type { Quirks } from "../../transform/quirks.js"
import { isObject } from "../../util/json.js"
import { verbatim } from "../../util/vendor-types.js"
import { ANTHROPIC, VENDOR } from "../protocol.js"
import type { RequestBody } from "../types.js"

/** Anthropic requires `max_tokens`. This many are allowed for the answer when the client set no limit. */
const DEFAULT_MAX_TOKENS = 8192
export const MIN_BUDGET = 1024
const DEFAULT_BUDGET = 8192
const USUAL_EFFORTS = ["low", "medium", "high", "max"] as const

export interface ThinkingPlan {
  maxTokens: number
  thinking?: RequestBody["thinking"]
  effort?: OutputConfig["effort"]
  thinks: boolean
}

/** Chooses `thinking` and `max_tokens` together, because a budget must leave room for an answer. */
export function planThinking(
  request: InternalRequest,
  { issuer, quirks }: ResolvedTarget,
  /** Whether the request goes out in Anthropic's protocol, so that the client's own `thinking` can be sent. */
  mayReplay: boolean,
  losses: Losses,
): ThinkingPlan {
  const { reasoning = {}, settings, protocol, headers, extra } = request
  const sameProtocol = protocol === ANTHROPIC
  const own = replay(ANTHROPIC, extra, "reasoning", request.reasoning)
  const thinks = willThink(reasoning, quirks, sameProtocol)
  const wanted = thinks ? Math.max(MIN_BUDGET, budgetOf(reasoning) ?? DEFAULT_BUDGET) : 0
  const maxTokens = settings.maxTokens ?? Math.min(wanted + DEFAULT_MAX_TOKENS, quirks.max_output ?? Infinity)
  const byBudget = thinks && (quirks.thinking ?? (reasoning.budget ? "budget" : "effort")) === "budget"
  const efforts = quirks.efforts ?? USUAL_EFFORTS
  const effort = own || byBudget ? reasoning.effort : effortOf(reasoning, efforts)
  const plan = {
    maxTokens,
    thinks,
    effort: verbatim<OutputConfig["effort"]>(effort === "minimal" ? "low" : effort),
  }

  // With interleaved thinking, the budget is for the whole turn and may exceed one answer's limit.
  const fits = wanted < maxTokens || issuer !== VENDOR || headers?.["anthropic-beta"]?.includes("interleaved")
  if (own && mayReplay && (!byBudget || (reasoning.budget && fits)))
    return { maxTokens, thinks, thinking: verbatim(own.thinking), effort: verbatim(own.effort) }
  if (reasoning.enabled === false) return { ...plan, thinking: { type: "disabled" } }
  const isEffortAlone = sameProtocol && (reasoning.enabled ?? reasoning.budget) === undefined
  if (!request.reasoning || !thinks || reasoning.hidden || isEffortAlone) return plan
  // The newer models send no text of their thinking unless they are asked for it.
  const summarized = !byBudget && issuer === VENDOR ? "summarized" : undefined
  const asked = spellingOf(ANTHROPIC, extra, "reasoning")?.fields.thinking
  const choseDisplay = isObject(asked) && asked.type !== "disabled"
  const display = verbatim<"summarized" | undefined>(choseDisplay ? asked.display : summarized)
  if (!byBudget) return { ...plan, thinking: { type: "adaptive", display } }
  if (maxTokens <= MIN_BUDGET) {
    losses.add("reasoning", "dropped", "conflicting-setting")
    return { ...plan, thinks: false }
  }
  const budget = wanted < maxTokens ? wanted : Math.max(MIN_BUDGET, Math.floor(maxTokens / 2))
  if (budget !== (reasoning.budget ?? (own ? 0 : budget))) losses.add("reasoning", "changed", "out-of-range")
  return { ...plan, thinking: { type: "enabled", budget_tokens: budget, display } }
}

/** Anthropic restricts sampling while thinking is on, and some of its models take only one way to sample. */
export function fitSampling(
  request: InternalRequest,
  plan: ThinkingPlan,
  quirks: Quirks,
  losses: Losses,
): Settings {
  const settings = { ...request.settings }
  const drop = (setting: "temperature" | "topP" | "topK", label: string): void => {
    if (settings[setting] !== undefined && settings[setting] !== 1)
      losses.add(label, "dropped", "conflicting-setting")
    settings[setting] = undefined
  }
  if (plan.thinks) {
    if (settings.temperature !== 1) drop("temperature", "temperature")
    drop("topK", "top_k")
    if ((settings.topP ?? 1) < 0.95) drop("topP", "top_p")
  }
  if (quirks.one_sampler && settings.temperature !== undefined) drop("topP", "top_p")
  if ((settings.topK ?? 1) <= 0) settings.topK = undefined
  return settings
}
