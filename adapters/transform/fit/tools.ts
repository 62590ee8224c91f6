import type { Losses } from "../../internal/losses.js"
import type { InternalRequest } from "../../internal/request.js"
import { type ModelRules, type Quirks, takesCacheMarks } from "../quirks.js"
import { instruct } from "./instruct.js"

/** Keeps the first tools of a list that is too long, and the one that the client forces. */
export function limitTools(request: InternalRequest, { max_tools }: Quirks, losses: Losses): InternalRequest {
  const { tools, toolChoice } = request
  if (max_tools === undefined || tools.length <= max_tools) return request
  losses.add("tools", "dropped", "out-of-range")
  const forced = tools
    .slice(max_tools)
    .filter(({ name }) => toolChoice?.type === "tool" && toolChoice.name === name)
  return { ...request, tools: [...tools.slice(0, max_tools - forced.length), ...forced] }
}

/** Without `external_web_access: false` a search would reach the live web. So a model that refuses the field gets no such tool. */
export function withoutWiderSearch({ tools }: InternalRequest, rules: ModelRules): ModelRules {
  const { rejects } = rules
  if (!rejects) return rules
  const offline = tools.find((tool) => tool.type === "native" && tool.value.external_web_access === false)
  if (!offline || !rejects.includes(`tools.${offline.name}.external_web_access`)) return rules
  return { ...rules, rejects: [...rejects, `tools.${offline.name}`] }
}

/** For a forced call that the model refuses: turns thinking off if that helps, and otherwise asks in words. */
export function fitForcedCall(
  request: InternalRequest,
  rules: ModelRules,
  thinking: boolean,
  losses: Losses,
): InternalRequest {
  const { forced_tools = "always", thinks } = rules
  const { toolChoice: choice, tools, messages } = request
  if (choice?.type !== "required" && choice?.type !== "tool") return request
  if (forced_tools === "always" || (forced_tools === "without_thinking" && !thinking)) return request
  if (forced_tools === "without_thinking" && thinks !== "always") {
    losses.add("reasoning", "dropped", "conflicting-setting")
    return { ...request, reasoning: thinks === "by_default" ? { enabled: false } : undefined }
  }
  losses.add("tool_choice", "changed", "emulated")
  const name = choice.type === "tool" ? choice.name : undefined
  const text = `You must answer by calling ${name ? `the tool ${name}` : "one of the tools"}, and not with text alone.`
  // Hiding the other tools makes the call surer, but a cache that is paid for would have to be written again.
  const offered = name && !takesCacheMarks(rules) ? tools.filter((tool) => tool.name === name) : tools
  if (offered.length < tools.length) losses.add("tools", "ignored", "withheld-tools")
  return {
    ...request,
    tools: offered,
    toolChoice: choice.type === "tool" ? { type: "auto" } : { ...choice, type: "auto" },
    messages: instruct(messages, text, "tool_choice"),
  }
}
