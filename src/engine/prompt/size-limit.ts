import { contextOverflow } from "../../../adapters/internal/errors.js"
import type { Part } from "../../../adapters/internal/parts.js"
import type { Message } from "../../../adapters/internal/request.js"
import type { Vocabulary } from "./vocabulary.js"

// Rendering and tokenizing stop the decode loop, for about a second a megabyte. So text that is far too long for
// the context window is refused before either, by an estimate of its tokens.

/** Ordinary text has 3 or 4 characters a token. Text longer than this many times the window is estimated from samples. */
const CHARACTERS_PER_TOKEN = 8
/** Text up to this long is always counted exactly, which is quick. */
const ALWAYS_COUNTED = 256 * 1024
const SAMPLES = 16
const SAMPLE_LENGTH = 1024

/** Throws a context overflow if these texts together are very long, and samples of them show that they cannot fit. */
export function refuseHugeText(texts: readonly string[], vocabulary: Vocabulary, contextSize: number): void {
  const length = texts.reduce((sum, text) => sum + text.length, 0)
  if (length <= Math.max(ALWAYS_COUNTED, contextSize * CHARACTERS_PER_TOKEN)) return
  const whole = texts.join("")
  const starts = Array.from({ length: SAMPLES }, (_, at) => Math.floor((at * length) / SAMPLES))
  const sampled = starts.flatMap((start) =>
    vocabulary.encode(whole.slice(start, start + SAMPLE_LENGTH), true),
  )
  const estimate = Math.round((sampled.length * length) / (SAMPLES * SAMPLE_LENGTH))
  if (estimate > contextSize) throw contextOverflow(estimate, contextSize)
}

/** Earlier thinking is left out, since most templates drop it. */
function textsOfPart(part: Part): string[] {
  if (part.type === "tool-result") return part.content.flatMap(textsOfPart)
  return part.type === "text" ? [part.text] : part.type === "tool-call" ? [part.arguments] : []
}

/** Stands for the template's markup round each message, so that a great many empty messages count too. */
const FRAME = "\nuser\n"

/** The text of a conversation that is sure to be in its prompt. */
export function textsOf(messages: readonly Message[]): string[] {
  return messages.flatMap(({ parts }) => [FRAME, ...parts.flatMap(textsOfPart)])
}
