import type { Losses } from "../../../adapters/internal/losses.js"
import { joinReasoning, joinText, partsOf } from "../../../adapters/internal/parts.js"
import type { FunctionTool, Message } from "../../../adapters/internal/request.js"
import { argumentsObject, splitSystem } from "../../../adapters/shared/history.js"
import { withPlainTypes } from "../../../adapters/transform/schemas/plain-types.js"
import { isObject, type JsonObject } from "../../../adapters/util/json.js"
import { stringifyJson } from "../../../adapters/util/json-numbers.js"
import type { CallFormat } from "../../output/formats.js"
import { describeTools } from "./describe-tools.js"
import type { Escape } from "./escape.js"
import type { TemplateTraits } from "./probe.js"
import { asTemplateArguments, spacedJson, type TemplateCall, writeCalls } from "./write-calls.js"

/** A message as chat templates expect it. */
export interface TemplateMessage extends JsonObject {
  role: string
  content: string
}

/** These enclose a tool's result, for a template that does not render tool calls. */
export const RESULT_TAGS = { open: "<tool_response>", close: "</tool_response>" }

/** How conversations are written for one template. */
export interface TemplateDialect {
  traits: TemplateTraits
  format: CallFormat
  /** Escapes every special token. */
  escapeAll: Escape
  /** Leaves thinking tags alone: a model's own earlier text may hold them. */
  escapeControl: Escape
}

/** A tool as templates expect it. Many read `description` and `properties` without checking that they exist. */
export function templateTool(tool: FunctionTool, { plainTypes, callFormat }: TemplateTraits): JsonObject {
  const { name, description = "", parameters: given = {} } = tool
  const parameters = plainTypes && callFormat ? withPlainTypes(given) : given
  const properties = isObject(parameters.properties) ? parameters.properties : {}
  return {
    type: "function",
    function: { name, description, parameters: { type: "object", ...parameters, properties } },
  }
}

/** Turns a conversation into what one template can render, each message in its place. */
export class Conversation {
  readonly turns: TemplateMessage[] = []

  constructor(
    private readonly dialect: TemplateDialect,
    private readonly losses: Losses,
  ) {}

  /** `tools` must have been escaped already. */
  static of(
    messages: readonly Message[],
    tools: readonly JsonObject[],
    dialect: TemplateDialect,
    losses: Losses,
  ): TemplateMessage[] {
    const { traits, format, escapeAll } = dialect
    const conversation = new Conversation(dialect, losses)
    const [system, rest] = splitSystem(messages)
    const toolsText =
      tools.length > 0 && !(traits.showsTools && traits.callFormat) ? describeTools(tools, format) : ""
    const opening = [...system.map(({ parts }) => escapeAll(joinText(parts))), toolsText]
      .filter(Boolean)
      .join("\n\n")
    if (opening) conversation.#append(traits.system ? "system" : "user", opening)
    for (const message of rest) conversation.#add(message)
    return conversation.turns
  }

  #add(message: Message): void {
    const { traits, escapeAll } = this.dialect
    if (message.role === "assistant") return this.#addAssistant(message)
    for (const { callId, name = "", content } of partsOf(message.parts, "tool-result")) {
      const text = escapeAll(joinText(content))
      if (traits.showsCalls)
        this.#addResult({ role: "tool", content: text, ...escapeAll({ tool_call_id: callId, name }) })
      else this.#append("user", [RESULT_TAGS.open, text, RESULT_TAGS.close].join("\n"))
    }
    const text = escapeAll(joinText(message.parts))
    if (text === "" && message.parts.some(({ type }) => type === "tool-result")) return
    const before = this.turns.at(-1)?.role ?? "user"
    if (message.role === "user" || before === "system" || traits.systemAfter.includes(before))
      return this.#append(message.role, text)
    // The template has no place for this system message. Inside a tool loop it joins the last result, because a
    // new user turn would make templates drop the loop's thinking, and the prompt would miss the cache.
    this.#append(before === "tool" ? "tool" : "user", text)
  }

  /** Templates that take only one call in a turn get each call followed by its own result. */
  #addResult(result: TemplateMessage): void {
    const hasCall = ({ tool_calls }: TemplateMessage): boolean =>
      Array.isArray(tool_calls) && tool_calls.some((call) => call.id === result.tool_call_id)
    const at = this.dialect.traits.severalCalls ? -1 : this.turns.findLastIndex(hasCall)
    this.turns.splice(at < 0 ? this.turns.length : at + 1, 0, result)
  }

  #addAssistant({ parts, path }: Message): void {
    const { traits, format, escapeAll, escapeControl } = this.dialect
    const text = escapeControl(joinText(parts, ""))
    const reasoning = escapeControl(joinReasoning(parts))
    const calls = partsOf(parts, "tool-call").map(
      (call): TemplateCall =>
        escapeAll({ id: call.id, name: call.name, arguments: argumentsObject(call, path, this.losses) }),
    )
    const written = calls.length > 0 && !traits.showsCalls ? writeCalls(calls, format, spacedJson) : ""
    this.#append("assistant", [text, written].filter(Boolean).join("\n"))
    const turn = this.turns.at(-1) as TemplateMessage
    // Some templates show either a turn's text or its calls. The calls are kept, since their results follow.
    if (calls.length > 0 && traits.showsCalls && !traits.callsBesideText) turn.content = ""
    // Some templates insist on this field. Others look for thinking inside the text only where it is absent.
    if (reasoning || !turn.content.includes("</think>")) turn.reasoning_content = reasoning
    // gpt-oss's template has its own name for this, and refuses it beside text.
    if (reasoning && !(turn.content && calls.length > 0)) turn.thinking = reasoning
    if (calls.length === 0 || !traits.showsCalls) return
    const templateCalls = calls.map(({ id, name, arguments: values }) => ({
      id,
      type: "function",
      function: {
        name,
        arguments: traits.textArguments
          ? stringifyJson(values)
          : asTemplateArguments(values, format, traits.rawQuote),
      },
    }))
    turn.tool_calls = traits.severalCalls ? templateCalls : templateCalls.splice(0, 1)
    if (!traits.severalCalls)
      for (const call of templateCalls)
        this.turns.push({ role: "assistant", content: "", reasoning_content: "", tool_calls: [call] })
  }

  /** Many templates insist that roles alternate, so a second message of one role joins the first. */
  #append(role: string, content: string): void {
    const last = this.turns.at(-1)
    if (last?.role === role && !last.tool_calls)
      last.content = [last.content, content].filter(Boolean).join("\n\n")
    else this.turns.push({ role, content })
  }
}
