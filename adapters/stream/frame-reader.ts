import { createParser } from "eventsource-parser"
import { ProxyError } from "../internal/errors.js"
import { readProviderError } from "../shared/provider-error.js"

const MIB = 1024 * 1024

export interface FrameHandler {
  /** One JSON text, or `[DONE]`, with its SSE event name if it had one. */
  onFrame(data: string, event?: string): void
  onComment(text: string): void
}

interface Splitter {
  feed(text: string): void
  end(): void
}

function splitEvents(handler: FrameHandler): Splitter {
  // A server that fails in mid-stream may write its error as an `error:` field, or as bare JSON on one line or many.
  let bareError: Splitter | undefined
  const parser = createParser({
    onError({ field, value = "", line = "" }) {
      if (!bareError && field === "error") return handler.onFrame(value, "error")
      if (/^\s*[[{]/.test(line))
        bareError ??= splitObjects({ ...handler, onFrame: (data) => handler.onFrame(data, "error") })
      bareError?.feed(line)
    },
    onEvent: ({ data, event }) => data.trim() && handler.onFrame(data, event),
    onComment: handler.onComment,
  })
  // The last event often lacks its blank line.
  return { feed: (text) => parser.feed(text), end: () => parser.feed("\n\n") }
}

/** Finds the top-level objects of one JSON reply, of JSON lines, or of a streamed JSON array. */
function splitObjects(handler: FrameHandler): Splitter {
  let partial = ""
  let depth = 0
  let inString = false
  let escaped = false
  return {
    feed(text) {
      let from = 0
      for (let at = 0; at < text.length; at++) {
        const char = text[at]
        if (escaped) escaped = false
        else if (char === "\\") escaped = true
        else if (char === '"') inString = !inString
        else if (inString) continue
        else if (char === "{" && depth++ === 0) from = at
        else if (char === "}" && --depth === 0) {
          handler.onFrame(partial + text.slice(from, at + 1))
          partial = ""
        }
      }
      if (depth > 0) partial += text.slice(from)
    },
    end() {},
  }
}

function rejectHtml(): Splitter {
  let page = ""
  return {
    feed(text) {
      page += text
    },
    end() {
      throw readProviderError(page)
    },
  }
}

/**
 * Splits a provider's body into frames. The format is told by the body's first character, because providers
 * send wrong content types, and sometimes stream when asked not to, or the reverse.
 * `limitMb` bounds one event, or a whole unary reply.
 */
export function splitFrames({ onFrame, onComment }: FrameHandler, limitMb = 32): Splitter {
  let splitter: Splitter | undefined
  let pending = 0
  function endFrame(data: string, event?: string): void {
    pending = 0
    onFrame(data, event)
  }
  return {
    feed(text) {
      const first = splitter ? undefined : text.trimStart()[0]
      if (first) {
        const split = first === "{" || first === "[" ? splitObjects : first === "<" ? rejectHtml : splitEvents
        splitter = split({ onFrame: endFrame, onComment })
      }
      pending += text.length
      splitter?.feed(first ? text.trimStart() : text)
      if (pending > limitMb * MIB)
        throw new ProxyError("upstream", `The provider sent an event of over ${limitMb} MiB`)
    },
    end: () => splitter?.end(),
  }
}
