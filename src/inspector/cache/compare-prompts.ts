import { isObject, tryParse } from "../../../adapters/util/json.js"
import { leavesOf } from "../leaves.js"
import { type Difference, sharedLength } from "./change.js"

/** The fields of any protocol that make up a prompt, in the order that providers' caches read them. */
const PROMPT_FIELDS = [
  "tools",
  "toolConfig",
  "system",
  "instructions",
  "systemInstruction",
  "messages",
  "input",
  "contents",
  "prompt",
]
/** Cache marks move with every turn, and are no part of the text. */
const CACHE_MARK = /\.(cache_control|prompt_cache_breakpoint|cachePoint)\b/

export type Prompt = { path: string; text: string }[]

export type Comparison = { shared: number } & (
  | { relation: "same" | "longer" | "shorter" }
  | { relation: "differs"; difference: Difference }
)

/** The texts of a provider's request that its cache goes by. Empty if the body was too long to keep. */
export function promptOf(sent = ""): Prompt {
  const body = tryParse(sent)
  if (!isObject(body)) return []
  return (
    PROMPT_FIELDS.flatMap((field) => [...leavesOf(body[field], field)])
      // A mark turns a string into a block of the type "text", which the model reads just the same.
      .filter(({ path, value }) => !CACHE_MARK.test(path) && !(value === "text" && path.endsWith(".type")))
      .map(({ path, value }) => ({ path, text: String(value) }))
  )
}

export function lengthOf(prompt: Prompt): number {
  return prompt.reduce((sum, { text }) => sum + text.length, 0)
}

/** How a later prompt relates to an earlier one, and how many characters they share at the start. */
export function compare(earlier: Prompt, later: Prompt): Comparison {
  let shared = 0
  for (const [at, was] of earlier.entries()) {
    const now = later[at]
    if (!now) return { shared, relation: "shorter" }
    shared += sharedLength(was.text, now.text)
    if (was.text !== now.text)
      return {
        shared,
        relation: "differs",
        difference: { path: now.path, earlier: was.text, later: now.text },
      }
  }
  return { shared, relation: later.length > earlier.length ? "longer" : "same" }
}
