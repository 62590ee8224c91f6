import type * as z from "zod"
import { invalid } from "../../../internal/errors.js"
import { extraOf } from "../../../internal/extra.js"
import { isContent, type Part, partsOf } from "../../../internal/parts.js"
import type { Message } from "../../../internal/request.js"
import { bareCallId, openCall } from "../../../seals/call-capsule.js"
import type { Capsule } from "../../../seals/capsule.js"
import { type PartWithCapsule, restoreChatSeals } from "../../../seals/seals.js"
import { readCacheHint } from "../../../shared/cache-hint.js"
import { OpenCalls } from "../../../shared/history.js"
import { copyWith } from "../../../util/copy-with.js"
import { positionalId } from "../../../util/ids.js"
import { omit, unlessBlank } from "../../../util/json.js"
import { check } from "../../../util/validate.js"
import { CHAT } from "../../shared/protocol.js"
import { parseContent } from "./parse-content.js"
import { messageSchema, type toolCallSchema } from "./schema.js"

type WireMessage = z.infer<typeof messageSchema>

const MODELLED = Object.keys(messageSchema.shape)

function parseCall(wire: z.infer<typeof toolCallSchema>, fallbackId: string, path: string): PartWithCapsule {
  const { id = "", type: _, function: called, custom, extra_content = {}, ...fields } = wire
  const name = called?.name || custom?.name
  if (name === undefined) throw invalid(`${path}.function`, "is required (expected an object with a name)")
  const capsule: Capsule | undefined = openCall(id, extra_content)
  return {
    part: {
      type: "tool-call",
      id: bareCallId(id) || fallbackId,
      name,
      arguments: (called?.name ? called.arguments : custom?.input) ?? "{}",
      custom: called?.name ? undefined : true,
      extra: extraOf(
        CHAT,
        copyWith(fields, { extra_content: unlessBlank(omit(extra_content, ["dragoman"])) }),
      ),
    },
    capsule,
  }
}

function assistantParts(wire: WireMessage, index: number, path: string): Part[] {
  const thinking = wire.reasoning_content ?? wire.reasoning ?? wire.reasoning_text
  const content: Part[] = [
    ...(thinking ? [{ type: "reasoning", text: thinking } as const] : []),
    ...parseContent(wire.content || undefined, `${path}.content`),
    ...(wire.refusal ? [{ type: "refusal", text: wire.refusal } as const] : []),
  ]
  const calls = wire.tool_calls ?? (wire.function_call ? [{ function: wire.function_call }] : [])
  return restoreChatSeals(
    content,
    calls.map((call, at) => parseCall(call, positionalId(index, at), `${path}.tool_calls[${at}]`)),
  )
}

/**
 * opencode puts a cache mark on a whole message. The internal model marks parts, so it goes on the last one.
 */
function markLast(parts: Part[], mark: unknown): Part[] {
  const cache = readCacheHint(mark)
  return cache ? parts.map((part, at) => (at === parts.length - 1 ? { ...part, cache } : part)) : parts
}

export function parseSystem(system: string | unknown[] | undefined): Message[] {
  return system?.length ? [{ role: "system", parts: parseContent(system, "system"), path: "system" }] : []
}

export function parseMessages(messages: readonly unknown[]): Message[] {
  const calls = new OpenCalls()
  return messages.map((value, index): Message => {
    const path = `messages[${index}]`
    const wire = check(messageSchema, value, path)
    const { role, name, reasoning_content, reasoning, reasoning_text, cache_control } = wire
    const extra = extraOf(CHAT, omit(wire, [...MODELLED, "cache_control"]), {
      said: { reasoning_content, reasoning, reasoning_text, cache_control: cache_control ?? undefined },
    })
    if (role === "assistant") {
      const parts = assistantParts(wire, index, path)
      calls.open(partsOf(parts, "tool-call"))
      return { role, parts: markLast(parts, cache_control), path, name, extra }
    }
    const parts = parseContent(wire.content, `${path}.content`)
    if (role === "tool" || role === "function") {
      const explicitId = bareCallId(wire.tool_call_id ?? "")
      const callId = explicitId || calls.answer(undefined, name)
      if (!callId)
        throw invalid(`${path}.tool_call_id`, "is required, since no earlier call matches this result")
      const content = parts
        .flatMap((part) => (part.type === "tool-result" ? part.content : part))
        .filter(isContent)
      const result: Part = { type: "tool-result", callId, name, content, extra }
      return { role: "user", parts: markLast([result], cache_control), path }
    }
    return {
      role: role === "user" ? "user" : "system",
      developer: role === "developer",
      parts: markLast(parts, cache_control),
      path,
      name,
      extra,
    }
  })
}
