/**
 * Patterns describe markup as a model writes it: literal text with `$NAME`, `$ID`, `$KEY` and `$TYPE`.
 * White space inside a pattern is flexible, since models are careless with it. White space at a pattern's
 * start must match exactly, and at its end it is consumed if present. Any more belongs to the adjoining value.
 */
export interface Pattern {
  readonly source: string
  readonly atoms: readonly Atom[]
}

export type Variable = "NAME" | "ID" | "KEY" | "TYPE"

type Atom = {
  /** Where the atom starts in the source. */
  at: number
  /** White space may come before it. */
  allowsSpace: boolean
} & ({ kind: "char" | "optional"; char: string } | { kind: "variable"; name: Variable })

export interface Match {
  pattern: Pattern
  end: number
  values: Partial<Record<Variable, string>>
}

/** The text has matched so far, and ended before the pattern did. */
export interface PartialMatch {
  pattern: Pattern
  /** Where in the source the unmatched rest of the pattern starts. That includes a variable that is still being read. */
  restAt: number
  values: Match["values"]
  /** The text so far of the variable in progress. */
  partialValue: string
}

const VARIABLE_CHARS: Record<Variable, RegExp> = { NAME: /[\w.-]/, ID: /[\w.-]/, TYPE: /\w/, KEY: /[^\n"<>]/ }
/** Bounds how much text a pattern can hold back. */
const MAX_EXTRA_LENGTH = 400

export function isSpace(char: string | undefined): boolean {
  return char === " " || char === "\n" || char === "\t" || char === "\r"
}

const compiled = new Map<string, Pattern>()

export function pattern(source: string): Pattern {
  const known = compiled.get(source)
  if (known) return known
  const atoms: Atom[] = []
  const [from, to] = [source.length - source.trimStart().length, source.trimEnd().length]
  for (const { 0: piece, 1: name, index: at } of source.matchAll(/\$(NAME|ID|KEY|TYPE)|./gs)) {
    const before = source[at - 1] ?? ""
    const allowsSpace =
      at > from && at < to && (isSpace(before) || ">]{[:,".includes(before) || "<{}[:,".includes(piece))
    if (name) atoms.push({ at, allowsSpace, kind: "variable", name: name as Variable })
    else if (at >= to) atoms.push({ at, allowsSpace, kind: "optional", char: piece })
    else if (at < from || !isSpace(piece)) atoms.push({ at, allowsSpace, kind: "char", char: piece })
  }
  const made = { source, atoms }
  compiled.set(source, made)
  return made
}

/** Matches at one place. With `ended`, no more text will come, so a partial match does not count. */
export function matchAt(
  pattern: Pattern,
  text: string,
  from: number,
  ended: boolean,
): Match | PartialMatch | undefined {
  const values: Match["values"] = {}
  let at = from
  for (const atom of pattern.atoms) {
    if (atom.allowsSpace) while (isSpace(text[at])) at++
    const start = at
    if (atom.kind === "variable")
      while (at < text.length && VARIABLE_CHARS[atom.name].test(text.charAt(at))) at++
    if (at - from > pattern.source.length + MAX_EXTRA_LENGTH) return undefined
    if (at === text.length && !ended)
      return { pattern, restAt: atom.at, values, partialValue: text.slice(start) }
    if (atom.kind === "variable") {
      if (at === start) return undefined
      values[atom.name] = text.slice(start, at)
    } else if (text[at] === atom.char) at++
    else if (atom.kind === "char") return undefined
  }
  return { pattern, end: at, values }
}

export function fill(source: string, values: Match["values"]): string {
  return source.replace(/\$(NAME|ID|KEY|TYPE)/g, (whole, name: Variable) => values[name] ?? whole)
}
