import { isObject } from "../../../adapters/util/json.js"

/**
 * Users' text must not turn into special tokens. So before rendering, a break character is put inside any text
 * that spells one, and the tokenizer encodes the two sides of a break separately. A U+FDD0 of the user's own is
 * followed by QUOTED, which keeps it as text. Both characters are Unicode noncharacters.
 */
const BREAK = "\uFDD0"
const QUOTED = "\uFDD1"

export function splitAtBreaks(text: string): string[] {
  if (!text.includes(BREAK)) return [text]
  return text.split(/\uFDD0(?!\uFDD1)/).map((piece) => piece.replaceAll(BREAK + QUOTED, BREAK))
}

/** A prompt as the model reads it. */
export function withoutBreaks(text: string): string {
  return splitAtBreaks(text).join("")
}

/** A regular expression that matches any of the texts, the longest first. */
export function anyOf(texts: readonly string[]): RegExp {
  const sources = texts
    .toSorted((a, b) => b.length - a.length)
    .map((text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"))
  return new RegExp(sources.join("|") || "(?!)", "g")
}

export type Escape = <T>(value: T) => T

/** Makes a function that puts a break in each of these tokens, in every string of a value, keys included. */
export function escaperFor(tokens: readonly string[]): Escape {
  const pattern = anyOf([BREAK, ...tokens.filter((token) => [...token].length > 1)])
  function insertBreak(token: string): string {
    const [first = ""] = token
    // Another token may lie inside this one.
    return token === BREAK
      ? BREAK + QUOTED
      : first + BREAK + token.slice(first.length).replace(pattern, insertBreak)
  }
  function walk(value: unknown): unknown {
    if (typeof value === "string") return value.replace(pattern, insertBreak)
    if (Array.isArray(value)) return value.map(walk)
    if (!isObject(value)) return value
    return Object.fromEntries(
      Object.entries(value).flatMap(([key, member]) =>
        member === undefined ? [] : [[walk(key), walk(member)]],
      ),
    )
  }
  return walk as Escape
}
