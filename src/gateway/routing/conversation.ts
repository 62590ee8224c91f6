import { joinText } from "../../../adapters/internal/parts.js"
import type { InternalRequest } from "../../../adapters/internal/request.js"
import { hashOf } from "../../util/rendezvous.js"

/** Characters hashed from the end of a first message. Agents begin every conversation with the same long reminders. */
const TAIL = 2000
/** Characters hashed from the start of a raw prompt. An editor changes its end with every keystroke. */
const HEAD = 200

/**
 * A number that every turn of one conversation shares. It comes from the client's own key for the conversation,
 * or else from its first message. Without a request it is random.
 */
export function conversationHash(request: InternalRequest | undefined, caller: string): number {
  if (!request) return Math.floor(Math.random() * 2 ** 32)
  const { settings, prompt, messages } = request
  const opening = messages.find(({ role }) => role !== "system")?.parts ?? []
  const mark =
    settings.cacheKey ?? (prompt?.inputs[0]?.slice(0, HEAD).toString() || joinText(opening).slice(-TAIL))
  return hashOf(mark, hashOf(caller))
}
