import { Agent, request } from "undici"
import type { Transport } from "../upstream/transport.js"

const CONNECT_MS = 10_000
/** A slow machine can read a long prompt for this long without a word. */
const SILENCE_MS = 30 * 60_000

const dispatcher = new Agent({
  connect: { timeout: CONNECT_MS },
  headersTimeout: SILENCE_MS,
  bodyTimeout: SILENCE_MS,
})

/** undici's own call, which costs a fraction of `fetch` and follows no redirect. */
export const nodeTransport: Transport = async ({ url, ...options }) => {
  const { statusCode, headers, body } = await request(url, { ...options, dispatcher })
  // An abort while nobody is reading would otherwise be an unhandled error.
  body.on("error", () => {})
  return { status: statusCode, header: (name) => headers[name]?.toString(), body }
}
