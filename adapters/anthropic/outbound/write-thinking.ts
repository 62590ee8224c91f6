import type { OutputConfig } from "@anthropic-ai/sdk/resources/messages"
import type { Losses } from "../../internal/losses.js"
import { budgetOf, effortOf } from "../../internal/reasoning.js"
import type { InternalRequest } from "../../internal/request.js"
import type { Settings } from "../../internal/settings.js"
import type { Quirks } from "../../transform/quirks.js"
import type { RequestBody } from "../types.js"

/** Anthropic requires `max_tokens`. This many are allowed for the answer when the client set no limit. */
export const DEFAULT_MAX_TOKENS = 8192
const MIN_BUDGET = 1024
const DEFAULT_BUDGET = 8192

export interface ThinkingPlan {
  thinking?: RequestBody["thinking"]
  effort?: OutputConfig["effort"]
  settings: Settings
}

function planThinking(
  { reasoning, settings, toolChoice }: InternalRequest,
  quirks: Quirks,
  losses: Losses,
): ThinkingPlan {
  if (!reasoning) return { settings }
  if (reasoning.enabled === false) return { thinking: { type: "disabled" }, settings }
  const byBudget = (quirks.thinking ?? (reasoning.budget ? "budget" : "effort")) === "budget"
  const wanted = Math.max(MIN_BUDGET, budgetOf(reasoning) ?? DEFAULT_BUDGET)
  const maxTokens = settings.maxTokens ?? wanted + DEFAULT_MAX_TOKENS
  // Anthropic refuses thinking together with a forced tool call, and a budget that leaves no room for an
  // answer.
  if (
    toolChoice?.type === "required" ||
    toolChoice?.type === "tool" ||
    (byBudget && maxTokens <= MIN_BUDGET)
  ) {
    losses.add("reasoning", "dropped", "conflicting-setting")
    return { settings }
  }
  const budget = wanted < maxTokens ? wanted : Math.max(MIN_BUDGET, Math.floor(maxTokens / 2))
  if (reasoning.budget && (!byBudget || budget !== reasoning.budget))
    losses.add("reasoning", "changed", "out-of-range")
  return {
    thinking: byBudget ? { type: "enabled", budget_tokens: budget } : { type: "adaptive" },
    effort: byBudget ? undefined : effortOf(reasoning, ["low", "medium", "high", "max"]),
    settings: { ...settings, maxTokens },
  }
}

/**
 * Adapts another protocol's thinking and sampling settings to Anthropic, which restricts sampling while
 * thinking is on.
 */
export function transformThinking(request: InternalRequest, quirks: Quirks, losses: Losses): ThinkingPlan {
  const plan = planThinking(request, quirks, losses)
  const settings = { ...plan.settings }
  const drop = (setting: "temperature" | "topP" | "topK", label: string): void => {
    if (settings[setting] !== undefined && settings[setting] !== 1)
      losses.add(label, "dropped", "conflicting-setting")
    settings[setting] = undefined
  }
  if (plan.thinking && plan.thinking.type !== "disabled") {
    drop("temperature", "temperature")
    drop("topK", "top_k")
    if ((settings.topP ?? 1) < 0.95) drop("topP", "top_p")
  }
  if (quirks.one_sampler && settings.temperature !== undefined) drop("topP", "top_p")
  if ((settings.temperature ?? 0) > 1) {
    losses.add("temperature", "changed", "out-of-range")
    settings.temperature = 1
  }
  if ((settings.topK ?? 1) <= 0) settings.topK = undefined
  return { ...plan, settings }
}
