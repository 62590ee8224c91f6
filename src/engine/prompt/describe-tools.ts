import type { JsonObject } from "../../../adapters/util/json.js"
import { CALL_FORMATS, type CallFormat } from "../../output/formats.js"
import { spacedJson, writeCalls } from "./write-calls.js"

function describeInAnyFormat(tools: readonly JsonObject[], format: CallFormat): string {
  const calls = ["first_tool", "second_tool"]
    .slice(0, format.separator === undefined ? 1 : 2)
    .map((name, at) => ({ id: String(at), name, arguments: { argument_name: "value" } }))
  return [
    "You can call these tools:",
    tools.map((tool) => spacedJson(tool.function)).join("\n"),
    calls.length > 1
      ? "Write one call for each thing that the request needs, all in the same reply, in exactly this form:"
      : "To call a tool, write the call in exactly this form:",
    writeCalls(calls, format),
    "The results come in the next message. If none of the tools fits the request, call none, and answer in plain words.",
  ].join("\n\n")
}

/** The layout and the tags are those that SmolLM2 was trained with. */
function describeForSmolLm2(tools: readonly JsonObject[]): string {
  return `You are an expert at calling functions. You get a question and a set of possible functions.
Make one or more function/tool calls that together do what the question asks.
If none of the functions fits the question, say so and make no call.
If the question lacks a parameter that the function requires, say that too.

You have access to the following tools:
<tools>${spacedJson(tools)}</tools>

Your calls MUST follow this format exactly, with NO other text. Give each parameter the correct type. If no function call is needed, leave the list empty: '[]'.
<tool_call>[
{"name": "function_name", "arguments": {"argument1": "value1", "argument2": "value2"}},
... (more calls as needed)
]</tool_call>`
}

/** Describes the tools in the system prompt, for a template that does not render them. */
export function describeTools(tools: readonly JsonObject[], format: CallFormat): string {
  return format === CALL_FORMATS.smollm2 ? describeForSmolLm2(tools) : describeInAnyFormat(tools, format)
}
