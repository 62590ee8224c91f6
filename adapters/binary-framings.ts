import type * as eventStream from "./bedrock/event-stream.js"
import { EVENT_STREAM } from "./bedrock/framing.js"

/**
 * Adapters read and write streams as text. For a body of a binary type, this gives what converts between its text
 * form and its bytes, at the socket. Its library loads on first use.
 */
export function loadBinaryFraming(contentType: string | undefined): Promise<typeof eventStream> | undefined {
  if (!contentType?.startsWith(EVENT_STREAM.contentType)) return undefined
  return import("./bedrock/event-stream.js")
}
