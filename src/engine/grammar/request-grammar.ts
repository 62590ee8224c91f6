import type { Losses } from "../../../adapters/internal/losses.js"
import type { InternalRequest } from "../../../adapters/internal/request.js"
import type { CallFormat } from "../../output/formats.js"
import type { Unfinished } from "../../output/pattern.js"
import type { ToolSchemas } from "../../output/read-calls.js"
import type { ThinkingFormat } from "../../output/thinking-formats.js"
import { GrammarBuilder, literal, oneOf } from "./builder.js"
import { CallGrammar, markup } from "./call-grammar.js"
import { JSON_NOTATION } from "./notations.js"
import { SchemaGrammar } from "./schema-grammar.js"

export interface Markup {
  /** Absent when no tool may be called. */
  calls?: { format: CallFormat; tools: ToolSchemas }
  thinking?: ThinkingFormat
  /** Whether the model may open its thinking itself. */
  mayThink: boolean
}

/** Renames a caller's own root rule, which leaves that name to ours. Strings, classes and comments stay as they are. */
function renameRules(gbnf: string): string {
  return gbnf.replace(
    /"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]|<[^>\s]*>|#.*|\{[^}]*\}|([a-z][\w-]*)/gi,
    (whole, name?: string) => (name ? `own-${name}` : whole),
  )
}

/** The grammars that hold one request's answer to its tools, its format or its own GBNF. */
export class Constraints {
  readonly format?: CallFormat
  /** Whether all of the answer is constrained, and not only a call once it has begun. */
  readonly binding: boolean
  readonly #grammar = new GrammarBuilder()
  readonly #calls?: CallGrammar
  readonly #content?: string
  readonly #own: string = ""

  constructor(
    request: InternalRequest,
    private readonly markup: Markup,
    losses: Losses,
  ) {
    const { format, settings, toolChoice, parallelToolCalls = true } = request
    const { calls } = markup
    this.format = calls?.format
    this.#calls =
      calls &&
      new CallGrammar(
        this.#grammar,
        calls.format,
        calls.tools,
        parallelToolCalls && toolChoice?.type !== "tool",
        (name, keyword) => {
          losses.add(
            `tools[${request.tools.findIndex((tool) => tool.name === name)}].${keyword}`,
            "changed",
            "relaxed-schema",
          )
        },
      )
    const mustCall = calls !== undefined && (toolChoice?.type === "required" || toolChoice?.type === "tool")
    if (settings.grammar && !mustCall) {
      if (format) losses.add("response_format", "dropped", "conflicting-setting")
      this.#own = renameRules(settings.grammar)
      this.#content = "own-root"
    } else if (format && !mustCall) {
      const schema = format.type === "schema" ? format.schema : { type: "object" }
      const relax = (keyword: string): void =>
        losses.add(`response_format.${keyword}`, "changed", "relaxed-schema")
      this.#content = new SchemaGrammar(this.#grammar, JSON_NOTATION, { scope: "", schema }, relax).value(
        schema,
      )
    }
    this.binding = mustCall || this.#content !== undefined
  }

  /** The whole answer. At its `first` token the model may think instead, after which this is asked again. */
  answer(first: boolean): string {
    const grammar = this.#grammar
    const { thinking, mayThink } = this.markup
    const ways = [
      this.#calls?.whole(),
      this.#content && `${markup(grammar, thinking?.answer ?? "")} ${this.#content}`,
      first && mayThink && thinking && literal(thinking.open),
    ].filter((way) => typeof way === "string")
    // A caller's own grammar says where it wants space.
    const space = first && this.#own ? "" : grammar.space
    const resume = first ? "" : markup(grammar, thinking?.resume ?? "")
    return `${grammar.toString(`${resume} ${space} ${oneOf(ways)}`)}${this.#own}\n`
  }

  /** The rest of a call that the model has begun of its own accord. */
  restOfCalls(begun: readonly Unfinished[], spaced: boolean): string | undefined {
    const root = this.#calls?.after(begun, spaced)
    return root && this.#grammar.toString(root)
  }
}
