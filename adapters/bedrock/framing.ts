import type { Framing } from "../stream/framing.js"

/** The text form of AWS's event stream, which `event-stream.ts` turns into bytes. AWS's SDKs skip an unknown event. */
export const EVENT_STREAM = {
  contentType: "application/vnd.amazon.eventstream",
  event: (json) => `${json}\n`,
  keepAlive: '{"keepAlive":{}}\n',
} satisfies Framing
