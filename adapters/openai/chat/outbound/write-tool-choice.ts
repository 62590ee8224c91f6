import type {
  ChatCompletionNamedToolChoice,
  ChatCompletionNamedToolChoiceCustom,
} from "openai/resources/chat/completions"
import type { Tool, ToolChoice } from "../../../internal/request.js"
import type { RequestBody } from "../types.js"

type NamedChoice = ChatCompletionNamedToolChoice | ChatCompletionNamedToolChoiceCustom

export function writeToolChoice(
  choice: ToolChoice | undefined,
  tools: readonly Tool[],
): RequestBody["tool_choice"] {
  if (!choice) return undefined
  const custom = new Set(tools.filter(({ type }) => type === "custom").map(({ name }) => name))
  const refer = (name: string): NamedChoice =>
    custom.has(name) ? { type: "custom", custom: { name } } : { type: "function", function: { name } }
  if (choice.type === "tool") return refer(choice.name)
  if (choice.type === "none" || !choice.allowed) return choice.type
  return {
    type: "allowed_tools",
    allowed_tools: { mode: choice.type, tools: choice.allowed.map((name) => ({ ...refer(name) })) },
  }
}
