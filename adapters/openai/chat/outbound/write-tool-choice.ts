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
  const refer = (name: string): NamedChoice =>
    tools.find((tool) => tool.name === name)?.type === "custom"
      ? { type: "custom", custom: { name } }
      : { type: "function", function: { name } }
  if (choice?.type === "tool") return refer(choice.name)
  if (choice?.type === "none" || !choice?.allowed) return choice?.type
  return {
    type: "allowed_tools",
    allowed_tools: { mode: choice.type, tools: choice.allowed.map((name) => ({ ...refer(name) })) },
  }
}
