import * as z from "zod"
import type { Summary } from "../internal/context-edits.js"
import type { Losses } from "../internal/losses.js"
import type { Seal } from "../internal/parts.js"
import { base64ToText, textToBase64 } from "../util/base64.js"
import { tryParse } from "../util/json.js"

/**
 * A capsule carries seals through a client of another vendor's protocol, with no state on the server. Format
 * 1 is `DGM1` followed by this JSON in base64. The whole is then valid base64, as Gemini's SDKs require.
 * Clients keep capsules in their histories, so every released format must stay readable.
 */
export interface Capsule {
  /** The seal of the part that holds the capsule, or of the neighbour that `on` names. */
  seal?: Seal
  /**
   * The seal belongs to the next tool call, or to the text before. The part that holds the capsule has no
   * other purpose.
   */
  on?: "call" | "text"
  /**
   * Reasoning that came before the part that holds the capsule, for clients that do not send thinking back.
   */
  before?: { text: string; seal?: Seal }[]
  /** In a compaction item: the summary that we had the model write. */
  summary?: Summary
}

const MARK = "DGM1"
const LIMIT = 1024 * 1024

const seal = z.object({
  issuer: z.string(),
  kind: z.enum(["signature", "redacted", "encrypted", "thought", "details"]),
  data: z.string(),
  id: z.string().optional(),
})

const capsule: z.ZodType<Capsule> = z.object({
  seal: seal.optional(),
  on: z.enum(["call", "text"]).optional(),
  before: z.array(z.object({ text: z.string(), seal: seal.optional() })).optional(),
  summary: z.object({ text: z.string(), keepsUser: z.boolean().optional() }).optional(),
})

export function packCapsule(contents: Capsule, losses: Losses): string {
  const packed = MARK + textToBase64(JSON.stringify(contents))
  if (packed.length <= LIMIT) return packed
  losses.add("reply.reasoning", "dropped", "oversized-seal")
  return packCapsule({ on: contents.on }, losses)
}

/**
 * The contents, or `undefined` if this is not a capsule. A damaged one opens as empty, so that it is never
 * mistaken for a seal.
 */
export function openCapsule(packed: string): Capsule | undefined {
  if (!packed.startsWith(MARK)) return undefined
  if (packed.length > LIMIT) return {}
  return capsule.safeParse(tryParse(base64ToText(packed.slice(MARK.length)) ?? "")).data ?? {}
}
