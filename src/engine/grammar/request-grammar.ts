import type { Losses } from "../../../adapters/internal/losses.js"
import type { InternalRequest } from "../../../adapters/internal/request.js"
import type { CallFormat } from "../../output/formats.js"
import type { PartialMatch } from "../../output/pattern.js"
import type { ToolSchemas } from "../../output/read-calls.js"
import type { ThinkingFormat } from "../../output/thinking-formats.js"
import { GrammarBuilder, literal, oneOf } from "./builder.js"
import { CallGrammar, markup } from "./call-grammar.js"
import { JSON_NOTATION } from "./notations.js"
import { SchemaGrammar } from "./schema-grammar.js"

export interface AnswerMarkup {
  /** Absent when no tool may be called. */
  calls?: { format: CallFormat; tools: ToolSchemas }
  thinking?: ThinkingFormat
  /** Whether the model may open its thinking itself. */
  mayThink: boolean
}

/** Prefixes the rule names in a client's GBNF, so that none clashes with ours. Strings, classes and comments stay. */
function renameRules(gbnf: string): string {
  return gbnf.replace(
    /"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]|<[^>\s]*>|#.*|\{[^}]*\}|([a-z][\w-]*)/gi,
    (whole, name?: string) => (name ? `own-${name}` : whole),
  )
}

/** Builds the GBNF that constrains one request's answer to its tools, its response format or its own grammar. */
export class RequestGrammar {
  /** Absent when no tool may be called. */
  readonly callFormat?: CallFormat
  /** Whether all of the answer is constrained, and not only a call once it has begun. */
  readonly coversWholeAnswer: boolean
  readonly #grammar = new GrammarBuilder()
  readonly #calls?: CallGrammar
  /** The rule for an answer that is not a call. */
  readonly #content?: string
  readonly #clientRules: string = ""

  constructor(
    request: InternalRequest,
    private readonly markup: AnswerMarkup,
    losses: Losses,
  ) {
    const { format, settings, toolChoice, parallelToolCalls = true } = request
    const { calls } = markup
    this.callFormat = calls?.format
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
      this.#clientRules = renameRules(settings.grammar)
      this.#content = "own-root"
    } else if (format && !mustCall) {
      const schema = format.type === "schema" ? format.schema : { type: "object" }
      const relax = (keyword: string): void =>
        losses.add(`response_format.${keyword}`, "changed", "relaxed-schema")
      this.#content = new SchemaGrammar(this.#grammar, JSON_NOTATION, { scope: "", schema }, relax).value(
        schema,
      )
    }
    this.coversWholeAnswer = mustCall || this.#content !== undefined
  }

  /** GBNF for the whole answer. At the first token the model may start thinking instead: ask again after that. */
  forAnswer(atFirstToken: boolean): string {
    const grammar = this.#grammar
    const { thinking, mayThink } = this.markup
    const alternatives = [
      this.#calls?.whole(),
      this.#content && `${markup(grammar, thinking?.answer ?? "")} ${this.#content}`,
      atFirstToken && mayThink && thinking && literal(thinking.open),
    ].filter((way) => typeof way === "string")
    // A client's own grammar decides whether white space may come first.
    const space = atFirstToken && this.#clientRules ? "" : grammar.space
    const resume = atFirstToken ? "" : markup(grammar, thinking?.resume ?? "")
    return `${grammar.toString(`${resume} ${space} ${oneOf(alternatives)}`)}${this.#clientRules}\n`
  }

  /** GBNF for the rest of a call that the model has opened unconstrained, and for any calls after it. */
  forRestOfCalls(openings: readonly PartialMatch[], endsInSpace: boolean): string | undefined {
    const root = this.#calls?.rest(openings, endsInSpace)
    return root && this.#grammar.toString(root)
  }
}
