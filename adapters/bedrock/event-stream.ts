import { EventStreamCodec, type MessageHeaders } from "@smithy/eventstream-codec"
import { messageOf, ProxyError } from "../internal/errors.js"
import { concat } from "../util/concat-bytes.js"
import { isObject, tryParse } from "../util/json.js"
import { EVENT_STREAM } from "./framing.js"

// AWS's event stream, to and from its text form: one line of `{"NAME":PAYLOAD}` for each frame.

const [encoder, decoder] = [new TextEncoder(), new TextDecoder()]
/** The names and values of the headers that we write. There are about twenty, and every frame repeats six. */
const headerTexts = new Map<string, Uint8Array>()

function encodeHeaderText(text: string): Uint8Array {
  const bytes = headerTexts.get(text) ?? encoder.encode(text)
  headerTexts.set(text, bytes)
  return bytes
}

const codec = new EventStreamCodec(
  (bytes: Uint8Array | string) => (typeof bytes === "string" ? bytes : decoder.decode(bytes)),
  encodeHeaderText,
)

const LENGTH_BYTES = 4
/** The format's own limit is 24 MiB of payload and 128 KiB of headers. */
const LONGEST_FRAME = 25 * 1024 * 1024

/** The status that each exception has when it is a whole reply. The others are the provider's own failures. */
const STATUS: Record<string, number> = {
  validationexception: 400,
  throttlingexception: 429,
  serviceunavailableexception: 503,
  modeltimeoutexception: 504,
}

function encodeLine(line: string): Uint8Array {
  const nameEnd = line.indexOf('"', 2)
  const name = line.slice(2, nameEnd)
  const kind = name.endsWith("Exception") ? "exception" : "event"
  const headers: MessageHeaders = {
    [`:${kind}-type`]: { type: "string", value: name },
    ":content-type": { type: "string", value: "application/json" },
    ":message-type": { type: "string", value: kind },
  }
  return codec.encode({ headers, body: encoder.encode(line.slice(nameEnd + 2, -1)) })
}

function decodeFrame(frame: Uint8Array): string {
  const { headers, body } = codec.decode(frame)
  const header = (name: string): string => String(headers[name]?.value ?? "")
  const payload = decoder.decode(body)
  if (header(":message-type") === "event")
    return `{${JSON.stringify(header(":event-type"))}:${payload || "{}"}}\n`
  const type = header(":exception-type") || header(":error-code")
  const details = tryParse(payload)
  const message =
    (isObject(details) && (details.message ?? details.Message)) || header(":error-message") || type
  return `${JSON.stringify({ error: { type, message, status_code: STATUS[type.toLowerCase()] } })}\n`
}

/** For one body. It returns the text of the events that each read completes. */
export function createDecoder(): (bytes: Uint8Array) => string {
  let held: Uint8Array[] = []
  let missing = LENGTH_BYTES
  function read(bytes: Uint8Array): string {
    held.push(bytes)
    missing -= bytes.length
    if (missing > 0) return ""
    let rest = concat(held)
    let text = ""
    for (;;) {
      const length =
        rest.length < LENGTH_BYTES ? LENGTH_BYTES : new DataView(rest.buffer).getUint32(rest.byteOffset)
      if (length > LONGEST_FRAME) throw new Error(`a frame claims to have ${length} bytes`)
      missing = length - rest.length
      if (missing > 0) break
      text += decodeFrame(rest.subarray(0, length))
      rest = rest.subarray(length)
    }
    held = [rest]
    return text
  }
  return (bytes) => {
    try {
      return read(bytes)
    } catch (error) {
      throw new ProxyError("upstream", `The provider's event stream is damaged: ${messageOf(error)}`)
    }
  }
}

/** The text of an event that clients skip. */
export const filler = EVENT_STREAM.keepAlive

/** `text` holds whole events. */
export function encode(text: string): Uint8Array {
  return concat(text.split("\n").filter(Boolean).map(encodeLine))
}
