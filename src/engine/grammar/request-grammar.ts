import { invalid } from "../../../adapters/internal/errors.js"
import type { Losses } from "../../../adapters/internal/losses.js"
import type { InternalRequest, OutputFormat } from "../../../adapters/internal/request.js"
import type { JsonObject } from "../../../adapters/util/json.js"
import type { CallFormat } from "../../output/formats.js"
import type { PartialMatch } from "../../output/pattern.js"
import type { ToolSchemas } from "../../output/read-calls.js"
import type { ThinkingFormat } from "../../output/thinking-formats.js"
import { argumentsWriter } from "./argument-grammar.js"
import { Budget } from "./budget.js"
import { GrammarBuilder } from "./builder.js"
import { CallGrammar } from "./call-grammar.js"
import { compileClientGrammar } from "./client-grammar.js"
import { type Fragment, link } from "./gbnf/compile.js"
import { markup } from "./markup.js"
import { JSON_NOTATION } from "./notations.js"
import { SchemaCompiler, type SchemaWriter } from "./schema-compiler.js"
import { SchemaGrammar } from "./schema-grammar.js"
import { literal, oneOf } from "./syntax.js"

export interface AnswerMarkup {
  /** Absent when no tool may be called. */
  calls?: { format: CallFormat; tools: ToolSchemas }
  thinking?: ThinkingFormat
  /** Whether the model may open its thinking itself. */
  mayThink: boolean
  /** What opens an answer that is not a call, if the thinking format does not say. */
  answerHeader?: string
}

/** This limit keeps the grammar of the calls' markup small, so that grammar needs no budget. */
const MAX_TOOLS = 2000

const JSON_WRITER: SchemaWriter = {
  key: "answer",
  write: (grammar, source) => new SchemaGrammar(grammar, JSON_NOTATION, source).value(source.schema),
}

/** Builds the GBNF that constrains one request's answer to its tools, its response format or its own grammar. */
export class RequestGrammar {
  /** Absent when no tool may be called. */
  readonly callFormat?: CallFormat
  /** Whether all of the answer is constrained, and not only a call once it has begun. */
  readonly coversWholeAnswer: boolean
  readonly #grammar = new GrammarBuilder(new Budget(Number.POSITIVE_INFINITY))
  readonly #schemas = new SchemaCompiler()
  readonly #fragments = new Set<Fragment>()
  readonly #calls?: CallGrammar
  /** The rule for an answer that is not a call. */
  readonly #content?: string
  /** Whether the client gave the answer's grammar or its allowed texts, which then decide if white space may come first. */
  readonly #isVerbatim: boolean

  constructor(
    private readonly request: InternalRequest,
    private readonly markup: AnswerMarkup,
    private readonly losses: Losses,
  ) {
    const { format, settings, toolChoice } = request
    const { calls } = markup
    const mustCall = calls !== undefined && (toolChoice?.type === "required" || toolChoice?.type === "tool")
    const gbnf = settings.answers ? `root ::= ${oneOf(settings.answers.map(literal))}` : settings.grammar
    this.#isVerbatim = Boolean(gbnf)
    if (gbnf && !mustCall) {
      if (format) losses.add("response_format", "dropped", "conflicting-setting")
      this.#content = this.#use(compileClientGrammar(gbnf))
    } else if (format && !mustCall) this.#content = this.#formatRule(format)
    this.callFormat = calls?.format
    this.#calls = calls && this.#callGrammar(calls.format, calls.tools)
    this.coversWholeAnswer = mustCall || this.#content !== undefined
  }

  /** GBNF for the whole answer. At the first token the model may start thinking instead: ask again after that. */
  forAnswer(atFirstToken: boolean): string {
    const grammar = this.#grammar
    const { thinking, mayThink, answerHeader = "" } = this.markup
    const alternatives = [
      this.#calls?.whole(),
      this.#content && `${markup(grammar, thinking?.answer ?? answerHeader)} ${this.#content}`,
      atFirstToken && mayThink && thinking && literal(thinking.open),
    ].filter((way) => typeof way === "string")
    const space = atFirstToken && this.#content && this.#isVerbatim ? "" : grammar.space
    const resume = atFirstToken ? "" : markup(grammar, thinking?.resume ?? "")
    return this.#link(`${resume} ${space} ${oneOf(alternatives)}`)
  }

  /** GBNF for the rest of a call that the model has opened unconstrained, and for any calls after it. */
  forRestOfCalls(openings: readonly PartialMatch[], endsInSpace: boolean): string | undefined {
    const root = this.#calls?.rest(openings, endsInSpace)
    return root && this.#link(root)
  }

  #formatRule(format: OutputFormat): string {
    const schema = format.type === "schema" ? format.schema : { type: "object" }
    return this.#schemaRule(JSON_WRITER, schema, "response_format")
  }

  #callGrammar(format: CallFormat, schemas: ToolSchemas): CallGrammar {
    const { tools, toolChoice, parallelToolCalls = true } = this.request
    if (schemas.size > MAX_TOOLS) throw invalid("tools", `a local model takes at most ${MAX_TOOLS}`)
    const writer = argumentsWriter(format.arguments)
    const indexes = new Map(tools.map(({ name }, at) => [name, at]))
    const rules = new Map(
      [...schemas].map(([name, schema]) => [
        name,
        this.#schemaRule(writer, schema, `tools[${indexes.get(name)}]`),
      ]),
    )
    return new CallGrammar(this.#grammar, format, rules, parallelToolCalls && toolChoice?.type !== "tool")
  }

  #schemaRule(writer: SchemaWriter, schema: JsonObject, path: string): string {
    const { fragment, relaxed } = this.#schemas.compile(writer, schema)
    for (const keyword of relaxed) this.losses.add(`${path}.${keyword}`, "changed", "relaxed-schema")
    return this.#use(fragment)
  }

  #use(fragment: Fragment): string {
    this.#fragments.add(fragment)
    return fragment.name
  }

  #link(root: string): string {
    return link(this.#grammar.toString(root), this.#fragments, this.#grammar.budget)
  }
}
