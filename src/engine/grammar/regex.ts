import { lookup } from "../../../adapters/util/json.js"
import { Budget, TooCostly } from "./budget.js"
import { ANY_CHAR, type CharSet, complement, setOf } from "./char-sets.js"
import { compileFragment } from "./gbnf/compile.js"
import { MAX_REPEAT, oneOf, repeat } from "./syntax.js"

const DIGIT: CharSet = [[0x30, 0x39]]
const WORD: CharSet = [...DIGIT, [0x41, 0x5a], [0x61, 0x7a], ...setOf("_")]
const SPACE: CharSet = [
  [0x09, 0x0d],
  [0x2000, 0x200a],
  ...setOf(" \u00a0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff"),
]

const ESCAPES: Record<string, CharSet> = {
  d: DIGIT,
  D: complement(DIGIT),
  w: WORD,
  W: complement(WORD),
  s: SPACE,
  S: complement(SPACE),
  n: setOf("\n"),
  r: setOf("\r"),
  t: setOf("\t"),
  f: setOf("\f"),
  v: setOf("\v"),
}

const QUANTIFIERS: Record<string, [number, number | undefined]> = {
  "*": [0, undefined],
  "+": [1, undefined],
  "?": [0, 1],
}

class Unsupported extends Error {}

interface Piece {
  gbnf: string
  /** How many copies of its characters it is unrolled into. */
  copies: number
}

class RegexReader {
  constructor(
    private rest: string,
    private readonly writeSet: (set: CharSet) => string | undefined,
  ) {}

  /** A JSON Schema pattern matches anywhere, unless it is anchored. */
  whole(): string {
    const anything = (): string => `${this.#chars(ANY_CHAR).gbnf}*`
    const branches: string[] = []
    do {
      const lead = this.#eat(/^\^/) ? "" : anything()
      const { gbnf } = this.#sequence()
      branches.push(`${lead} ${gbnf} ${this.#eat(/^\$/) ? "" : anything()}`)
    } while (this.#eat(/^\|/))
    if (this.rest !== "") throw new Unsupported()
    return oneOf(branches)
  }

  #eat(pattern: RegExp): RegExpExecArray | null {
    const match = pattern.exec(this.rest)
    if (match) this.rest = this.rest.slice(match[0].length)
    return match
  }

  #sequence(): Piece {
    const pieces: Piece[] = []
    while (this.rest !== "" && !/^[|)$]/.test(this.rest)) pieces.push(this.#quantified(this.#atom()))
    return {
      gbnf: pieces.map(({ gbnf }) => gbnf).join(" ") || '""',
      copies: Math.max(1, ...pieces.map(({ copies }) => copies)),
    }
  }

  #quantified(piece: Piece): Piece {
    const match = this.#eat(/^(?:([*+?])|\{(\d+)(,(\d*))?\})\??/)
    if (!match) return piece
    const [, symbol, from, comma, to] = match
    const [min, max] = lookup(QUANTIFIERS, symbol) ?? [
      Number(from),
      comma ? (to ? Number(to) : undefined) : Number(from),
    ]
    const copies = piece.copies * Math.max(1, max ?? min)
    if (copies > MAX_REPEAT || min > (max ?? min)) throw new Unsupported()
    return { gbnf: repeat(piece.gbnf, min, max) || '""', copies }
  }

  #atom(): Piece {
    if (this.#eat(/^\((\?:|\?<\w+>|(?!\?))/)) return this.#group()
    if (this.#eat(/^\./)) return this.#chars(complement(setOf("\n\r\u2028\u2029")))
    const opened = this.#eat(/^\[(\^?)/)
    if (opened) return this.#chars(opened[1] ? complement(this.#class()) : this.#class())
    if (/^[(^*+?]/.test(this.rest)) throw new Unsupported()
    return this.#chars(this.#member())
  }

  #group(): Piece {
    const branches = [this.#sequence()]
    while (this.#eat(/^\|/)) branches.push(this.#sequence())
    if (!this.#eat(/^\)/)) throw new Unsupported()
    return {
      gbnf: oneOf(branches.map(({ gbnf }) => gbnf)),
      copies: Math.max(...branches.map(({ copies }) => copies)),
    }
  }

  #class(): CharSet {
    const set: CharSet = []
    while (!this.#eat(/^\]/)) {
      const from = this.#member()
      const [first] = from
      const ranged = first && from.length === 1 && first[0] === first[1] && this.#eat(/^-(?!\]|\\[dws])/i)
      set.push(...(ranged ? ([[first[0], this.#member()[0]?.[1] ?? first[0]]] satisfies CharSet) : from))
    }
    return set
  }

  #member(): CharSet {
    const code = this.#eat(/^\\(?:x([\da-f]{2})|u([\da-f]{4}))/i)
    if (code) return setOf(String.fromCharCode(Number.parseInt(code[1] ?? code[2] ?? "", 16)))
    const [, slash, char = ""] = this.#eat(/^(\\?)(.)/su) ?? []
    const named = slash ? lookup(ESCAPES, char) : undefined
    // Back references, word boundaries and Unicode properties.
    if (char === "" || (slash && !named && /[a-z\d]/i.test(char))) throw new Unsupported()
    return named ?? setOf(char)
  }

  #chars(set: CharSet): Piece {
    const gbnf = this.writeSet(set)
    if (!gbnf) throw new Unsupported()
    return { gbnf, copies: 1 }
  }
}

const LENGTH_LIMIT = 2000
/** What one pattern may cost, in a budget's steps. */
const PATTERN_STEPS = 400_000

/**
 * GBNF for the texts that a pattern matches. It is `undefined` if the pattern is too long, uses an unsupported
 * feature, or is too ambiguous, as `(a?){300}` is.
 */
export function regexToGbnf(
  source: string,
  writeSet: (set: CharSet) => string | undefined,
  schemaBudget: Budget,
): string | undefined {
  if (source.length > LENGTH_LIMIT) return undefined
  const budget = new Budget(PATTERN_STEPS)
  try {
    const gbnf = new RegexReader(source, writeSet).whole()
    // It is tried alone, so that a costly pattern does not cost the rest of the schema its enforcement.
    compileFragment(`root ::= ${gbnf}`, budget)
    return gbnf
  } catch (error) {
    if (error instanceof Unsupported || error instanceof TooCostly) return undefined
    throw error
  } finally {
    schemaBudget.spend(Math.min(budget.spent, budget.limit))
  }
}
