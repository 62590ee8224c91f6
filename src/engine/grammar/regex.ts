import { type AST, RegExpParser, RegExpSyntaxError } from "@eslint-community/regexpp"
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

const NAMED_SETS = { digit: DIGIT, word: WORD, space: SPACE }
const ANY_BUT_LINE_END = complement(setOf("\n\r\u2028\u2029"))

class Unsupported extends Error {}

interface Piece {
  gbnf: string
  /** How many copies of its characters it is unrolled into. */
  copies: number
}

/** Unicode mode refuses common patterns such as `[\w-.]`, so it is used only where a character needs it. */
function parse(source: string): AST.Pattern {
  const unicode = /[\u{10000}-\u{10ffff}]/u.test(source)
  return new RegExpParser({ ecmaVersion: 2024 }).parsePattern(source, 0, source.length, { unicode })
}

/** The characters that a node matches, if it matches exactly one. */
function charsOf(node: AST.Node): CharSet {
  switch (node.type) {
    case "Character":
      // Outside Unicode mode, `\p{L}` and Python's `\Z` parse as plain letters, which is not what their authors mean.
      if (/^\\[a-z]$/i.test(node.raw) && node.value === node.raw.charCodeAt(1)) throw new Unsupported()
      return [[node.value, node.value]]
    case "CharacterClassRange":
      return [[node.min.value, node.max.value]]
    case "CharacterClass": {
      const members = node.elements.flatMap(charsOf)
      return node.negate ? complement(members) : members
    }
    case "CharacterSet":
      if (node.kind === "any") return ANY_BUT_LINE_END
      if (node.kind === "property") throw new Unsupported()
      return node.negate ? complement(NAMED_SETS[node.kind]) : NAMED_SETS[node.kind]
    default:
      // Back references, look-around, word boundaries, and anchors inside the pattern.
      throw new Unsupported()
  }
}

function isAnchor(element: AST.Element | undefined, kind: "start" | "end"): boolean {
  return element?.type === "Assertion" && element.kind === kind
}

class PatternWriter {
  constructor(private readonly writeSet: (set: CharSet) => string | undefined) {}

  /** A JSON Schema pattern matches anywhere, unless it is anchored. */
  pattern({ alternatives }: AST.Pattern): string {
    const anything = (): string => `${this.#chars(ANY_CHAR).gbnf}*`
    const branches = alternatives.map(({ elements }) => {
      const hasStart = isAnchor(elements[0], "start")
      const hasEnd = isAnchor(elements.at(-1), "end")
      const { gbnf } = this.#sequence(elements.slice(hasStart ? 1 : 0, hasEnd ? -1 : undefined))
      return `${hasStart ? "" : anything()} ${gbnf} ${hasEnd ? "" : anything()}`
    })
    return oneOf(branches)
  }

  #sequence(elements: readonly AST.Element[]): Piece {
    const pieces = elements.map((element) => this.#element(element))
    return {
      gbnf: pieces.map(({ gbnf }) => gbnf).join(" ") || '""',
      copies: Math.max(1, ...pieces.map(({ copies }) => copies)),
    }
  }

  #element(element: AST.Element): Piece {
    if (element.type === "Quantifier") return this.#quantified(element)
    if (element.type === "Group" || element.type === "CapturingGroup") return this.#group(element)
    return this.#chars(charsOf(element))
  }

  #quantified({ element, min, max }: AST.Quantifier): Piece {
    const piece = this.#element(element)
    const limit = Number.isFinite(max) ? max : undefined
    const copies = piece.copies * Math.max(1, limit ?? min)
    if (copies > MAX_REPEAT) throw new Unsupported()
    return { gbnf: repeat(piece.gbnf, min, limit) || '""', copies }
  }

  #group({ alternatives }: AST.Group | AST.CapturingGroup): Piece {
    const branches = alternatives.map(({ elements }) => this.#sequence(elements))
    return {
      gbnf: oneOf(branches.map(({ gbnf }) => gbnf)),
      copies: Math.max(...branches.map(({ copies }) => copies)),
    }
  }

  #chars(set: CharSet): Piece {
    const gbnf = this.writeSet(set)
    if (!gbnf) throw new Unsupported()
    return { gbnf, copies: 1 }
  }
}

const LENGTH_LIMIT = 2000
/** The parser recurses for each nested group, and a thousand overflow the stack. */
const GROUP_LIMIT = 250
/** What one pattern may cost, in a budget's steps. */
const PATTERN_STEPS = 400_000

/**
 * GBNF for the texts that a pattern matches. It is `undefined` if the pattern is invalid or too long, uses an
 * unsupported feature, or is too ambiguous, as `(a?){300}` is.
 */
export function regexToGbnf(
  source: string,
  writeSet: (set: CharSet) => string | undefined,
  schemaBudget: Budget,
): string | undefined {
  if (source.length > LENGTH_LIMIT || source.split("(").length > GROUP_LIMIT) return undefined
  const budget = new Budget(PATTERN_STEPS)
  try {
    const gbnf = new PatternWriter(writeSet).pattern(parse(source))
    // It is compiled alone first, so that the rest of the schema is still enforced if the pattern is too costly.
    compileFragment(`root ::= ${gbnf}`, budget)
    return gbnf
  } catch (error) {
    if ([RegExpSyntaxError, Unsupported, TooCostly].some((kind) => error instanceof kind)) return undefined
    throw error
  } finally {
    schemaBudget.spend(Math.min(budget.spent, budget.limit))
  }
}
