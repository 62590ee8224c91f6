import { lookup } from "../../../../adapters/util/json.js"
import { TooCostly } from "../budget.js"
import { ANY_CHAR, type CharSet, complement } from "../char-sets.js"
import { escapeChar } from "../syntax.js"
import type { Alternative, Item, Items, Rule, Terminal } from "./rules.js"

export class GbnfSyntaxError extends Error {}

const SPACE = /(?:[ \t]|#[^\r\n]*)*/y
const SPACE_OR_LINES = /(?:[ \t\r\n]|#[^\r\n]*)*/y
const NAME = /[a-zA-Z0-9-]+/y
const DEFINITION = /([a-zA-Z0-9-]+)[ \t]*::=/y
const CHAR = /\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|U([\da-fA-F]{8})|([trn\\"[\]-]))|([^\\\0])/uy
const TOKEN = /!?<\[\d+\]>/y
const REPETITION = /([*+?])|\{\s*(\d+)\s*(?:(,)\s*(\d*)\s*)?\}/y

const ESCAPED: Record<string, string> = { t: "\t", r: "\r", n: "\n" }
const COUNTS: Record<string, [min: number, max: number]> = {
  "*": [0, Number.POSITIVE_INFINITY],
  "+": [1, Number.POSITIVE_INFINITY],
  "?": [0, 1],
}

/** As in llama.cpp, parentheses nest this deep at most, and a higher upper bound than this means none. */
const MAX_DEPTH = 256
const MAX_COUNT = 2000

class GbnfReader {
  #at = 0
  readonly #named = new Map<string, Rule>()
  readonly #literals = new Map<number, Terminal>()

  constructor(
    private readonly text: string,
    private readonly items: Items,
    private readonly external?: ReadonlySet<string>,
  ) {}

  read(): Rule {
    for (this.#eat(SPACE_OR_LINES); this.#at < this.text.length; this.#eat(SPACE_OR_LINES)) {
      const [, name = ""] = this.#eat(DEFINITION) ?? this.#fail("a rule's name and ::=")
      this.#eat(SPACE_OR_LINES)
      this.#rule(name).alternatives = this.#alternatives(0)
      if (!"\r\n".includes(this.text.charAt(this.#at))) this.#fail("the end of the rule")
    }
    const root = this.#named.get("root")
    if (!root?.alternatives.length) throw new GbnfSyntaxError("it has no rule named root")
    for (const [name, { alternatives }] of this.#named) {
      if (alternatives.length === 0) throw new GbnfSyntaxError(`the rule ${name} is not defined`)
    }
    return root
  }

  #rule(name: string): Rule {
    const rule = this.#named.get(name) ?? this.items.declare()
    this.#named.set(name, rule)
    return rule
  }

  #alternatives(depth: number): Alternative[] {
    if (depth > MAX_DEPTH) throw new TooCostly("its parentheses nest too deeply")
    const alternatives = [this.#sequence(depth)]
    while (this.#eatChar("|")) {
      this.#eat(SPACE_OR_LINES)
      alternatives.push(this.#sequence(depth))
    }
    return alternatives
  }

  /** Outside parentheses, a new line ends it. */
  #sequence(depth: number): Alternative {
    const space = depth > 0 ? SPACE_OR_LINES : SPACE
    const pieces: Alternative[] = []
    for (let piece = this.#atom(depth); piece; piece = this.#atom(depth)) {
      this.#eat(space)
      for (let count = this.#eat(REPETITION); count; count = this.#eat(REPETITION)) {
        piece = this.#repeated(piece, count)
        this.#eat(space)
      }
      pieces.push(piece)
    }
    return pieces.flat()
  }

  #atom(depth: number): Alternative | undefined {
    const { items } = this
    if (this.#eatChar('"')) return this.#literal()
    if (this.#eatChar("[")) return [this.#class()]
    if (this.#eatChar(".")) return [items.terminal(".", ANY_CHAR)]
    if (this.#eatChar("(")) {
      this.#eat(SPACE_OR_LINES)
      const alternatives = this.#alternatives(depth + 1)
      if (!this.#eatChar(")")) this.#fail("a closing parenthesis")
      return alternatives.length === 1 ? alternatives[0] : [items.rule(alternatives)]
    }
    const [name] = this.#eat(NAME) ?? []
    if (name) return [this.external?.has(name) ? items.terminal(name, ANY_CHAR) : this.#rule(name)]
    const token = this.#eat(TOKEN)
    return token ? [items.terminal(token[0], ANY_CHAR)] : undefined
  }

  #literal(): Alternative {
    const chars: Terminal[] = []
    while (!this.#eatChar('"')) {
      const code = this.#char()
      const terminal =
        this.#literals.get(code) ?? this.items.terminal(`"${escapeChar(code)}"`, [[code, code]])
      this.#literals.set(code, terminal)
      chars.push(terminal)
    }
    return chars
  }

  #class(): Terminal {
    const from = this.#at - 1
    const negated = this.#eatChar("^")
    const ranges: CharSet = []
    while (!this.#eatChar("]")) {
      const first = this.#char()
      const isRange = this.text[this.#at + 1] !== "]" && this.#eatChar("-")
      ranges.push([first, isRange ? this.#char() : first])
    }
    if (ranges.length === 0) this.#fail("a character between the brackets")
    return this.items.terminal(this.text.slice(from, this.#at), negated ? complement(ranges) : ranges)
  }

  #char(): number {
    const [, byte, short, long, escaped = "", plain] = this.#eat(CHAR) ?? this.#fail("a character")
    const hex = byte ?? short ?? long
    return hex
      ? Number.parseInt(hex, 16)
      : ((plain ?? lookup(ESCAPED, escaped) ?? escaped).codePointAt(0) ?? 0)
  }

  /** Unrolls a repetition: the required copies, then a rule for each optional one, or a single one that loops. */
  #repeated(piece: Alternative, [, symbol, from, comma, to]: RegExpExecArray): Alternative {
    const { items } = this
    const [min, max] = lookup(COUNTS, symbol) ?? [Number(from), Number(comma ? to || Infinity : from)]
    if (min > max) this.#fail("a repetition whose first count is the lower")
    items.budget.spend(min * (piece.length + 1))
    let optional: Item[] = []
    if (max > MAX_COUNT) optional = [items.loop(piece)]
    else for (let count = min; count < max; count++) optional = [items.rule([[...piece, ...optional], []])]
    return [...Array.from({ length: min }, () => piece).flat(), ...optional]
  }

  #eat(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at
    const match = pattern.exec(this.text)
    if (match) this.#at = pattern.lastIndex
    return match
  }

  #eatChar(char: string): boolean {
    const found = this.text[this.#at] === char
    if (found) this.#at++
    return found
  }

  #fail(expected: string): never {
    const line = this.text.slice(0, this.#at).split("\n").length
    throw new GbnfSyntaxError(`line ${line} lacks ${expected}`)
  }
}

/** Reads GBNF as llama.cpp does, and returns its root. The rules named in `external` are defined elsewhere. */
export function parseGbnf(text: string, items: Items, external?: ReadonlySet<string>): Rule {
  items.budget.spend(text.length)
  return new GbnfReader(text, items, external).read()
}
