import { EVENT_STREAM } from "./bedrock/framing.js"
import type { BinaryFraming } from "./stream/binary-framing.js"

/** The framing for a body of this type, or `undefined` if the body is text. Its library loads on first use. */
export function loadBinaryFraming(contentType: string | undefined): Promise<BinaryFraming> | undefined {
  if (!contentType?.startsWith(EVENT_STREAM.contentType)) return undefined
  return import("./bedrock/event-stream.js").then(({ eventStream }) => eventStream)
}
