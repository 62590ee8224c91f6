import { lookup } from "../../../adapters/util/json.js"
import type { GrammarBuilder } from "./builder.js"
import { type CharSet, includesChar, jsonChar, rawChar } from "./char-sets.js"
import { literal } from "./syntax.js"

/** How values are spelled: as JSON, or in one of the ways that model families write arguments. */
export interface Notation {
  readonly name: string
  /** GBNF for a string whose content is `body`. */
  quoted(body: string): string
  /** One character of a set inside a string, or `undefined` if the set includes what ends the string. */
  char(set: CharSet): string | undefined
  anyString(grammar: GrammarBuilder): string
  /** A string as it is written in this notation. Unlike the others, this and `key` return text, not GBNF. */
  string(value: string): string
  /** The ways to write a string, a boolean or null, where there are others than the usual one. */
  otherSpellings?(value: unknown): string[]
  key(name: string): string
  anyKey(grammar: GrammarBuilder): string
}

function anyJsonString(grammar: GrammarBuilder): string {
  return grammar.rule(String.raw`"\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""`)
}

export const JSON_NOTATION: Notation = {
  name: "json",
  quoted: (body) => `${literal('"')} ${body} ${literal('"')}`,
  char: jsonChar,
  anyString: anyJsonString,
  string: (value) => JSON.stringify(value),
  key: (name) => JSON.stringify(name),
  anyKey: anyJsonString,
}

const PYTHON_SPELLINGS: Record<string, string[]> = { true: ["True"], false: ["False"], null: ["None"] }

const pythonSpellings = (value: unknown): string[] => lookup(PYTHON_SPELLINGS, JSON.stringify(value)) ?? []

/** For a value between tags. Many templates print one as Python does, so their models write `True`. */
export const TAGGED_NOTATION: Notation = { ...JSON_NOTATION, name: "tagged", otherSpellings: pythonSpellings }

/** A string in single quotes, as Python writes it. */
export function singleQuoted(text: string): string {
  return `'${JSON.stringify(text)
    .slice(1, -1)
    .replace(/\\.|'/g, (piece) => (piece === '\\"' ? '"' : piece === "'" ? "\\'" : piece))}'`
}

/** JSON, and also Python's single quotes and its words for true, false and null. */
export const PYTHON_NOTATION: Notation = {
  ...JSON_NOTATION,
  name: "python",
  anyString: (grammar) =>
    grammar.rule(
      String.raw`${anyJsonString(grammar)} | "'" ([^'\\\x00] | "\\" (['"\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "'"`,
    ),
  otherSpellings: (value) => (typeof value === "string" ? [singleQuoted(value)] : pythonSpellings(value)),
}

/** Raw text between two marks, with bare keys. `end` is the part of `close` that the text cannot hold. */
export function rawNotation(open: string, close: string, end = close): Notation {
  return {
    name: `raw ${open} ${close}`,
    quoted: (body) => `${literal(open)} ${body} ${literal(close)}`,
    char: (set) => (includesChar(set, end) ? undefined : rawChar(set)),
    anyString: (grammar) => `${literal(open)} ${grammar.through(end)}`,
    string: (value) => open + value + close,
    key: (name) => name,
    anyKey: (grammar) => grammar.rule("[a-zA-Z0-9_.$-]{1,100}"),
  }
}
