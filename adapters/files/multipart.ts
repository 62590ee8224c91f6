import { invalid } from "../internal/errors.js"

// Google's one-request upload is `multipart/related`. Its parts have no names, so the platform's `formData()` refuses it.

const CARRIAGE_RETURN = 13
const MAX_HEADER_BYTES = 8192

export interface BodyPart {
  contentType: string
  filename?: string
  content: Uint8Array
}

function indexOf(bytes: Uint8Array, sought: Uint8Array, from: number): number {
  for (let at = from; at + sought.length <= bytes.length; at++) {
    let matched = 0
    while (matched < sought.length && bytes[at + matched] === sought[matched]) matched++
    if (matched === sought.length) return at
  }
  return -1
}

/** The bytes begin with the end of the boundary's line. Some clients end lines with a bare line feed. */
function readPart(bytes: Uint8Array): BodyPart {
  const hasReturns = bytes[0] === CARRIAGE_RETURN
  const blankLine = new TextEncoder().encode(hasReturns ? "\r\n\r\n" : "\n\n")
  const headerEnd = indexOf(bytes.subarray(0, MAX_HEADER_BYTES), blankLine, 0)
  if (headerEnd < 0) throw invalid("body", "has a part with no blank line after its headers")
  const headers = new TextDecoder().decode(bytes.subarray(0, headerEnd))
  return {
    contentType: /^content-type:(.*)/im.exec(headers)?.[1]?.trim() ?? "",
    filename: /filename="(.*?)"/i.exec(headers)?.[1],
    content: bytes.subarray(headerEnd + blankLine.length, hasReturns ? -1 : undefined),
  }
}

/** The parts of a multipart body. More than `most` are refused. */
export function readParts(body: Uint8Array, contentType: string, most: number): BodyPart[] {
  const boundary = /boundary="?([^";]{1,70})/i.exec(contentType)?.[1]
  if (!boundary) throw invalid("content-type", "names no boundary")
  const delimiter = new TextEncoder().encode(`\n--${boundary}`)
  const closing = new TextEncoder().encode("--")
  const parts: BodyPart[] = []
  // The first boundary may begin the body, with no line feed before it.
  let start = indexOf(body, delimiter.subarray(1), 0) + delimiter.length - 1
  while (indexOf(body.subarray(start, start + closing.length), closing, 0) < 0) {
    const end = indexOf(body, delimiter, start)
    if (end < 0) throw invalid("body", "ends before its closing boundary")
    if (parts.length === most) throw invalid("body", `has more than ${most} parts`)
    parts.push(readPart(body.subarray(start, end)))
    start = end + delimiter.length
  }
  return parts
}
