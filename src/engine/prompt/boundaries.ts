/** A place in a prompt at which later prompts are likely to diverge from it, so that its state is worth keeping. */
export type PromptBoundary =
  /** The end of the system prompt and the tools. */
  | "system"
  /** The end of a user's message. */
  | "turn"
  /** The end of a tool's result. */
  | "tool-result"
  /** The end of the last image, which another question about it would not have to encode again. */
  | "image"
  /** The end of what a waiting prompt has in common with this one. */
  | "shared-prefix"

// Many agents end each request with a note, such as the turns or tokens that are left, which the next request drops.
// A hybrid model's checkpoint must lie before the note, or the next request could reuse nothing of the conversation.

/**
 * In tokens. A wrong guess makes the next request recompute that many, so a note is assumed to be short unless one has
 * been seen.
 */
export const LONGEST_NOTE = { assumed: 256, seen: 4096 }
/** Extra tokens before a note: for the markup round it, and in case it grows. */
export const NOTE_MARGIN = 16

/**
 * Moves a prompt's last boundary to before its trailing note. The conversation's previous prompt had `earlierLength`
 * tokens, and those after `divergedAt` were dropped. So about as many are likely to be dropped from this one.
 */
export function moveBeforeNote(
  boundaries: Map<number, PromptBoundary>,
  { length, divergedAt, earlierLength }: { length: number; divergedAt: number; earlierLength: number },
): void {
  const [last, kind] = [...boundaries].find(([, kind]) => kind === "turn" || kind === "tool-result") ?? []
  const [systemEnd = 0] = [...boundaries].find(([, kind]) => kind === "system") ?? []
  const noteLength = earlierLength - divergedAt
  const noteStart = length - noteLength
  const isSameConversation = divergedAt > systemEnd + NOTE_MARGIN && noteStart - NOTE_MARGIN > divergedAt
  if (!last || !kind || last <= noteStart || !isSameConversation || noteLength > LONGEST_NOTE.seen) return
  boundaries.delete(last)
  boundaries.set(noteStart - NOTE_MARGIN, kind)
}
