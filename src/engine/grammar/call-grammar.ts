import type { CallFormat } from "../../output/formats.js"
import type { PartialMatch } from "../../output/pattern.js"
import { openingsOf } from "../../output/read-calls.js"
import type { GrammarBuilder } from "./builder.js"
import { ID, markup } from "./markup.js"
import { oneOf } from "./syntax.js"

/** GBNF for a turn's tool calls: in one format, with the offered tools' names, and valid for their schemas. */
export class CallGrammar {
  constructor(
    private readonly grammar: GrammarBuilder,
    private readonly format: CallFormat,
    /** The rule for each tool's arguments, by the tool's name. */
    private readonly tools: ReadonlyMap<string, string>,
    private readonly parallel: boolean,
  ) {}

  /** A whole turn of calls. */
  whole(): string {
    return `${this.#call(openingsOf(this.format))} ${this.#furtherCalls()}`
  }

  /** The rest of a turn whose first call has begun. `undefined` if it names no tool that is offered. */
  rest(openings: readonly PartialMatch[], endsInSpace: boolean): string | undefined {
    const alternatives = openings.flatMap(
      ({ pattern: { source }, restAt, values, partialValue: variable }) => {
        const inName = source.startsWith("$NAME", restAt)
        const leadingSpace = endsInSpace || variable ? "" : (/\s*$/.exec(source.slice(0, restAt))?.[0] ?? "")
        const left = source.slice(restAt)
        return [...this.tools].flatMap(([name, rule]) => {
          if (values.NAME ? values.NAME !== name : inName && !name.startsWith(variable)) return []
          const head = inName
            ? markup(this.grammar, leadingSpace + left, name.slice(variable.length))
            : variable
              ? `(${ID})? ${markup(this.grammar, left.replace("$ID", ""), name)}`
              : markup(this.grammar, leadingSpace + left, name)
          return [`${head} ${rule}`]
        })
      },
    )
    return alternatives.length > 0
      ? `${oneOf(alternatives)} ${this.#tail()} ${this.#furtherCalls()}`
      : undefined
  }

  #call(heads: readonly string[]): string {
    const alternatives = heads.flatMap((head) =>
      [...this.tools].map(([name, rule]) => `${markup(this.grammar, head, name)} ${rule}`),
    )
    return this.grammar.rule(`${oneOf(alternatives)} ${this.#tail()}`)
  }

  #tail(): string {
    return markup(this.grammar, this.format.tails[0] ?? "")
  }

  #furtherCalls(): string {
    const { grammar, format } = this
    const more =
      this.parallel && format.separator !== undefined
        ? `(${markup(grammar, format.separator)} ${this.#call(format.heads)})*`
        : ""
    return `${more} ${markup(grammar, format.section?.close ?? "")} ${grammar.space}`
  }
}
