import { isNativeTo } from "../gemini/interactions/protocol.js"
import { type Extra, type Protocol, unmodelledFields } from "../internal/extra.js"
import type { Losses } from "../internal/losses.js"
import type { StreamChunk } from "../internal/response.js"
import { isBlank } from "../util/json.js"

/**
 * Unmodelled reply fields that are part of the answer. The others are metadata, and dropping them is no loss.
 */
const CONTENT = new Set([
  "annotations",
  "citationMetadata",
  "citations",
  "groundingMetadata",
  "images",
  "search_results",
  "urlContextMetadata",
])

function extraIn(chunk: StreamChunk): Extra | undefined {
  if (chunk.type === "finish") return chunk.finish.extra
  return chunk.type === "part-end" || chunk.type === "end" ? chunk.extra : undefined
}

/** Reports what a client of this protocol will not see of a chunk. */
export function reportReplyLosses(chunk: StreamChunk, client: Protocol, losses: Losses): void {
  if (
    chunk.type === "part-start" &&
    chunk.part.type === "native" &&
    !isNativeTo(client, chunk.part.protocol)
  ) {
    losses.add(`reply.${chunk.part.name}`, "dropped", "native-block")
  }
  const extra = extraIn(chunk)
  if (!extra || isNativeTo(client, extra.protocol)) return
  for (const [key, value] of unmodelledFields(extra)) {
    if (CONTENT.has(key) && !isBlank(value)) losses.add(`reply.${key}`, "dropped", "unknown-field")
  }
}
