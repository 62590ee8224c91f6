import type * as z from "zod"
import { invalid } from "../../../internal/errors.js"
import { type Extra, extraOf, unmodelled } from "../../../internal/extra.js"
import { type CacheHint, isContent, type Part, partsOf } from "../../../internal/parts.js"
import type { Message } from "../../../internal/request.js"
import { spelling } from "../../../internal/spelling.js"
import { bareCallId, openCall } from "../../../seals/call-capsule.js"
import { type PartWithCapsule, restoreChatSeals } from "../../../seals/seals.js"
import { readCacheHint } from "../../../shared/cache-hint.js"
import { OpenCalls } from "../../../shared/history.js"
import { positionalId } from "../../../util/ids.js"
import { isObject, type JsonObject, omit, unlessBlank } from "../../../util/json.js"
import { check } from "../../../util/validate.js"
import { CHAT } from "../../shared/protocol.js"
import { fieldThinking } from "../assistant-message.js"
import { parseContent } from "./parse-content.js"
import { messageSchema, toolCallSchema } from "./schema.js"

type WireMessage = z.infer<typeof messageSchema>

function parseCall(wire: z.infer<typeof toolCallSchema>, fallbackId: string, path: string): PartWithCapsule {
  const { id = "", function: called, custom, extra_content } = wire
  const name = called?.name || custom?.name
  if (name === undefined) throw invalid(`${path}.function`, "is required (expected an object with a name)")
  const fields = unmodelled(wire, toolCallSchema)
  const providerContent = extra_content && unlessBlank(omit(extra_content, ["dragoman"]))
  return {
    part: {
      type: "tool-call",
      id: bareCallId(id) || fallbackId,
      name,
      arguments: (called?.name ? called.arguments : custom?.input) ?? "{}",
      custom: called?.name ? undefined : true,
      extra: extraOf(CHAT, providerContent ? { ...fields, extra_content: providerContent } : fields),
    },
    capsule: openCall(id, extra_content),
  }
}

/** The words of a spoken answer. Its `content` is null, and only OpenAI can look its audio up. */
function transcriptOf(message: unknown): string | undefined {
  const { audio } = message as JsonObject
  return isObject(audio) && typeof audio.transcript === "string" ? audio.transcript : undefined
}

function assistantParts(wire: WireMessage, index: number, path: string, transcript?: string): Part[] {
  const thinking = wire.reasoning_content ?? wire.reasoning ?? wire.reasoning_text
  const content = parseContent(wire.content || transcript, `${path}.content`)
  if (thinking) content.unshift({ type: "reasoning", text: thinking })
  if (wire.refusal) content.push({ type: "refusal", text: wire.refusal })
  const calls = wire.tool_calls ?? (wire.function_call ? [{ function: wire.function_call }] : [])
  return restoreChatSeals(
    content,
    calls.map((call, at) => parseCall(call, positionalId(index, at), `${path}.tool_calls[${at}]`)),
  )
}

/**
 * opencode puts a cache mark on a whole message. The internal model marks parts, so it goes on the last one.
 */
function markLast(parts: Part[], cache: CacheHint | undefined): Part[] {
  return cache ? parts.map((part, at) => (at === parts.length - 1 ? { ...part, cache } : part)) : parts
}

function messageExtra(
  value: unknown,
  wire: WireMessage,
  parts: Part[],
  cache: CacheHint | undefined,
): Extra | undefined {
  const { reasoning_content, reasoning, reasoning_text, cache_control } = wire
  const fields = unmodelled(value, messageSchema)
  if (!cache && (reasoning_content ?? reasoning ?? reasoning_text) === undefined) return extraOf(CHAT, fields)
  const spellings = {
    reasoning: spelling({ reasoning_content, reasoning, reasoning_text }, fieldThinking(parts)),
    cache: spelling({ cache_control }, cache),
  }
  return extraOf(CHAT, fields, { spellings })
}

export function parseSystem(system: string | unknown[] | undefined): Message[] {
  return system?.length ? [{ role: "system", parts: parseContent(system, "system"), path: "system" }] : []
}

export function parseMessages(messages: readonly unknown[]): Message[] {
  const calls = new OpenCalls()
  return messages.map((value, index): Message => {
    const path = `messages[${index}]`
    const wire = check(messageSchema, value, path)
    const { role, name } = wire
    const cache = readCacheHint(wire.cache_control)
    const parts =
      role === "assistant"
        ? assistantParts(wire, index, path, transcriptOf(value))
        : parseContent(wire.content, `${path}.content`)
    const extra = messageExtra(value, wire, parts, cache)
    if (role === "tool" || role === "function") {
      const explicitId = bareCallId(wire.tool_call_id ?? "")
      const callId = explicitId || calls.answer(undefined, name)
      if (!callId)
        throw invalid(`${path}.tool_call_id`, "is required, since no earlier call matches this result")
      const content = parts.every(isContent)
        ? parts
        : parts.flatMap((part) => (part.type === "tool-result" ? part.content : part)).filter(isContent)
      return { role: "user", parts: [{ type: "tool-result", callId, name, content, cache, extra }], path }
    }
    if (role === "assistant") calls.open(partsOf(parts, "tool-call"))
    const developer = role === "developer"
    return { role: developer ? "system" : role, developer, parts: markLast(parts, cache), path, name, extra }
  })
}
