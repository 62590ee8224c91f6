import type { Losses } from "../../../adapters/internal/losses.js"
import { joinReasoning, joinText, partsOf } from "../../../adapters/internal/parts.js"
import type { FunctionTool, Message } from "../../../adapters/internal/request.js"
import { argumentsObject, splitSystem } from "../../../adapters/shared/history.js"
import { isObject, type JsonObject } from "../../../adapters/util/json.js"
import type { CallFormat } from "../../output/formats.js"
import type { Escape } from "./escape.js"
import type { Traits } from "./probe.js"
import { describeTools, type TemplateCall, writeCalls } from "./write-calls.js"

/** A message as chat templates expect it. */
export interface Turn extends JsonObject {
  role: string
  content: string
}

export interface Dialect {
  traits: Traits
  format: CallFormat
  /** Defuses every special token. */
  escape: Escape
  /** Defuses control tokens only: a model's own earlier text may hold its thinking tags. */
  escapeOwn: Escape
}

/** Many templates read these members without asking whether they are there. */
export function templateTool({ name, description = "", parameters }: FunctionTool): JsonObject {
  const properties = isObject(parameters?.properties) ? parameters.properties : {}
  return {
    type: "function",
    function: { name, description, parameters: { type: "object", ...parameters, properties } },
  }
}

/** Turns a conversation into what one template can render, each message in its place. */
export class Conversation {
  readonly turns: Turn[] = []

  constructor(
    private readonly dialect: Dialect,
    private readonly losses: Losses,
  ) {}

  /** `tools` have been escaped. */
  static of(
    messages: readonly Message[],
    tools: readonly JsonObject[],
    dialect: Dialect,
    losses: Losses,
  ): Turn[] {
    const { traits, format, escape: defuse } = dialect
    const conversation = new Conversation(dialect, losses)
    const [system, rest] = splitSystem(messages)
    const told =
      tools.length > 0 && !(traits.showsTools && traits.callFormat) ? describeTools(tools, format) : ""
    const opening = [...system.map(({ parts }) => defuse(joinText(parts))), told].filter(Boolean).join("\n\n")
    if (opening) conversation.#say(traits.system ? "system" : "user", opening)
    for (const message of rest) conversation.#add(message)
    return conversation.turns
  }

  #add(message: Message): void {
    const { traits, escape: defuse } = this.dialect
    if (message.role === "assistant") return this.#addAssistant(message)
    for (const { callId, name = "", content } of partsOf(message.parts, "tool-result")) {
      const text = defuse(joinText(content))
      if (traits.showsCalls)
        this.#addResult({ role: "tool", content: text, ...defuse({ tool_call_id: callId, name }) })
      else this.#say("user", `<tool_response>\n${text}\n</tool_response>`)
    }
    const text = defuse(joinText(message.parts))
    if (text === "" && message.parts.some(({ type }) => type === "tool-result")) return
    if (message.role === "user" || traits.lateSystem) return this.#say(message.role, text)
    // A new user turn would make templates drop the thinking of the tool loop so far, and with it the cache.
    this.#say(this.turns.at(-1)?.role === "tool" ? "tool" : "user", text)
  }

  /** Templates that take one call a turn get each call followed by its own result. */
  #addResult(result: Turn): void {
    const holds = ({ tool_calls }: Turn): boolean =>
      Array.isArray(tool_calls) && tool_calls.some((call) => call.id === result.tool_call_id)
    const at = this.dialect.traits.severalCalls ? -1 : this.turns.findLastIndex(holds)
    this.turns.splice(at < 0 ? this.turns.length : at + 1, 0, result)
  }

  #addAssistant({ parts, path }: Message): void {
    const { traits, format, escape: defuse, escapeOwn } = this.dialect
    // Where a template shows only one of the two, the calls matter more: their results follow.
    const mute =
      traits.showsCalls && !traits.callsBesideText && parts.some(({ type }) => type === "tool-call")
    const text = mute ? "" : escapeOwn(joinText(parts, ""))
    const reasoning = escapeOwn(joinReasoning(parts))
    const calls = partsOf(parts, "tool-call").map(
      (call): TemplateCall =>
        defuse({ id: call.id, name: call.name, arguments: argumentsObject(call, path, this.losses) }),
    )
    const written = calls.length > 0 && !traits.showsCalls ? writeCalls(calls, format) : ""
    this.#say("assistant", [text, written].filter(Boolean).join("\n"))
    const turn = this.turns.at(-1) as Turn
    // Some templates insist on this field. Others look for thinking inside the text only where it is absent.
    if (reasoning || !text.includes("</think>")) turn.reasoning_content = reasoning
    // gpt-oss's template has its own name for this, and refuses it beside text.
    if (reasoning && !(text && calls.length > 0)) turn.thinking = reasoning
    if (calls.length === 0 || !traits.showsCalls) return
    const wire = calls.map(({ id, name, arguments: values }) => ({
      id,
      type: "function",
      function: { name, arguments: traits.textArguments ? JSON.stringify(values) : values },
    }))
    turn.tool_calls = traits.severalCalls ? wire : wire.splice(0, 1)
    if (!traits.severalCalls)
      for (const call of wire)
        this.turns.push({ role: "assistant", content: "", reasoning_content: "", tool_calls: [call] })
  }

  /** Many templates insist that roles alternate, so a second message of one role joins the first. */
  #say(role: string, content: string): void {
    const last = this.turns.at(-1)
    if (last?.role === role && !last.tool_calls)
      last.content = [last.content, content].filter(Boolean).join("\n\n")
    else this.turns.push({ role, content })
  }
}
