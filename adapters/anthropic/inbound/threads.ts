import * as z from "zod"
import { type Recall, type Recalled, withFields } from "../../histories/recall.js"
import { itemsOf, newTurnId, openTurn, settingsOf } from "../../histories/turns.js"
import { ProxyError } from "../../internal/errors.js"
import { resourceIdIn } from "../../resources.js"
import { asList, isObject, type JsonObject, omit, pick } from "../../util/json.js"
import { stringifyJson } from "../../util/json-numbers.js"
import { check } from "../../util/validate.js"
import type { WireRequest } from "../../wire.js"

// We hold every new thread ourselves, also for Anthropic's own models, so that it can go on with any model. No
// provider hears of it. Only a thread that was created at the provider is continued there.

const THREAD = "thread"
/** Sent once, with a thread's first request. */
const INHERITED = ["system", "tools"]

const threadSchema = z.discriminatedUnion(
  "type",
  [
    z.object({ type: z.literal("create") }),
    z.object({ type: z.literal("continue"), previous_message_id: z.string() }),
  ],
  'expected an object whose type is "create" or "continue"',
)

/** At this code Anthropic's SDKs send the whole conversation again, as a new thread. */
function threadNotFound(kind: "not-found" | "invalid-request", reason: string): ProxyError {
  const param = "thread.previous_message_id"
  const advice = 'Send the whole conversation with thread: {"type": "create"}.'
  return new ProxyError(kind, `${param}: ${reason}. ${advice}`, { param, code: "thread_not_found" })
}

function checkInherited(body: JsonObject, settings: JsonObject): void {
  for (const param of INHERITED) {
    if (body[param] == null || stringifyJson(body[param]) === stringifyJson(settings[param])) continue
    const message = `${param}: differs from the request that created this thread. Leave it out, or create a new thread.`
    throw new ProxyError("invalid-request", message, { param, code: "thread_fingerprint_mismatch" })
  }
}

/** A request may have four cache marks, so those of earlier turns must not pile up. Blocks nest, as in a tool's result. */
function withoutCacheMarks(block: unknown): unknown {
  if (!isObject(block)) return block
  const unmarked = omit(block, ["cache_control"])
  if (Array.isArray(block.content)) unmarked.content = block.content.map(withoutCacheMarks)
  if (isObject(block.source)) unmarked.source = withoutCacheMarks(block.source)
  return unmarked
}

function ownMessages({ messages }: JsonObject): unknown[] {
  return asList(messages).map(withoutCacheMarks)
}

async function continueThread(
  wire: WireRequest,
  body: JsonObject,
  recall: Recall,
  previous: string,
): Promise<Recalled> {
  const history = await recall.history(THREAD, previous)
  if (!history) throw threadNotFound("not-found", `there is no thread at '${previous}'`)
  const settings = settingsOf(history.turns)
  checkInherited(body, settings)
  const messages = itemsOf(history.turns, asList(body.messages))
  return {
    wire: withFields(wire, { ...settings, messages, thread: undefined }),
    turn: openTurn({ kind: THREAD, id: newTurnId("msg_"), input: ownMessages(body) }, history),
  }
}

export function recall(wire: WireRequest, recall: Recall): Recalled | Promise<Recalled> | undefined {
  const { body } = wire
  if (!isObject(body) || body.thread == null) return undefined
  const thread = check(threadSchema, body.thread, "thread")
  if (thread.type === "create") {
    const turn = {
      kind: THREAD,
      id: newTurnId("msg_"),
      input: ownMessages(body),
      settings: pick(body, INHERITED),
    }
    return { wire: withFields(wire, { thread: undefined }), turn }
  }
  const previous = thread.previous_message_id
  if (resourceIdIn(previous)) return continueThread(wire, body, recall, previous)
  recall.leaveToProvider(
    threadNotFound("invalid-request", `'${previous}' is not held here, or by this model's provider`),
  )
  return undefined
}
