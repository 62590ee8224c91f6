import { joinText } from "../../../adapters/internal/parts.js"
import type { Message } from "../../../adapters/internal/request.js"
import type { Divergence } from "../cache/prefix-cache.js"
import { withoutImages } from "../image-tokens.js"
import type { TokenizedPrompt } from "../prompt/prompt-tokenizer.js"
import type { Vocabulary } from "../prompt/vocabulary.js"

/**
 * The tokens kept on each side of a cache miss. The inspector shows far fewer, but needs an API key whole in order to
 * redact it.
 */
const EXCERPT_TOKENS = 2048

export interface CacheMiss {
  token: number
  /** The path of the message in which the prompts diverge, such as `messages[3]`. */
  path?: string
  /** The text of the earlier and of this prompt around that place. Both start at the same token. */
  excerpts: { earlier: string; later: string }
}

/** The path of the last message whose text starts at or before an offset of the rendered prompt. */
function messageAt(offset: number, rendered: string, messages: readonly Message[]): string | undefined {
  let [from, path] = [0, messages[0]?.path]
  for (const message of messages) {
    const parts = message.parts.flatMap((part) => (part.type === "tool-result" ? part.content : [part]))
    const firstLine = joinText(parts).trim().split("\n")[0]?.slice(0, 60)
    const at = rendered.indexOf(firstLine || "\0", from)
    if (at > offset) break
    if (at >= 0) [from, path] = [at + 1, message.path]
  }
  return path
}

/** Says where a prompt diverged from an earlier one, for the log and the inspector. */
export function describeCacheMiss(
  { at, earlier }: Divergence,
  prompt: TokenizedPrompt,
  messages: readonly Message[],
  vocabulary: Vocabulary,
): CacheMiss {
  const text = (tokens: number[], from: number, to: number): string =>
    vocabulary.decode(withoutImages(tokens.slice(Math.max(0, from), to)))
  return {
    token: at,
    path: messageAt(text(prompt.tokens, 0, at).length, prompt.text(), messages),
    excerpts: {
      earlier: text(earlier, at - EXCERPT_TOKENS, at + EXCERPT_TOKENS),
      later: text(prompt.tokens, at - EXCERPT_TOKENS, at + EXCERPT_TOKENS),
    },
  }
}
