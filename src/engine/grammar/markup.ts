import { isSpace } from "../../output/pattern.js"
import type { GrammarBuilder } from "./builder.js"
import { literal } from "./syntax.js"

export const ID = "[a-zA-Z0-9_]{1,64}"

/** GBNF for a pattern's markup. `name` is what stands for `$NAME`. */
export function markup(grammar: GrammarBuilder, source: string, name = ""): string {
  // White space is flexible, but a space between two words is required, since it ends the first word.
  const pieces = source.split(/(\$ID|\$NAME|(?<=\w) (?=\w)|\s+)/).filter(Boolean)
  const written = pieces.map((piece, at) => {
    if (piece === "$ID") return ID
    if (piece === "$NAME") return literal(name)
    const separatesWords = /\w$/.test(pieces[at - 1] ?? "") && /^\w/.test(pieces[at + 1] ?? "")
    return isSpace(piece[0]) && !separatesWords ? grammar.space : literal(piece)
  })
  return written.join(" ") || '""'
}
