import { asList } from "../../../adapters/util/json.js"
import type { OutputParser } from "../../output/parser.js"
import { matchAt, type PartialMatch, type Pattern, pattern } from "../../output/pattern.js"
import { openingsOf } from "../../output/read-calls.js"
import type { Vocabulary } from "../prompt/vocabulary.js"
import type { GrammarState, Sampling, TokenConstraint } from "../sampling/sampling.js"
import type { RequestGrammar } from "./request-grammar.js"

/** What a request allows its answer to be. */
export interface DecodingRules {
  grammar: RequestGrammar
  /** The tokens that are banned while no grammar is in force. */
  bannedWithoutGrammar: readonly number[]
  /** The control tokens that are not markup. A grammar would accept them wherever it accepts their spelling. */
  bannedWithGrammar: readonly number[]
  minTokens: number
  /** The limit on thinking tokens, and the text that is forced to close the thinking at that limit. */
  thinkingLimit?: { tokens: number; closing: string }
}

/** The tag at the start of a call's opening, such as `<tool_call>`, if it is one that only calls use. */
export function callMarkerOf(opening: string): string | undefined {
  const marker = /^(<[^>]*>|\[\w+\])/.exec(opening)?.[0]
  return marker !== undefined && /call|tool|action/i.test(marker) ? marker : undefined
}

/**
 * Whether enough of a call's opening has been written to be sure that it is a call. Prose can mention a marker,
 * so the marker is enough only at the start of a line. Elsewhere the opening must reach the tool's name.
 */
function isCertainCall({ pattern: { source }, restAt }: PartialMatch, startsLine: boolean): boolean {
  const marker = callMarkerOf(source)
  return restAt >= source.indexOf("$NAME") || (startsLine && marker !== undefined && restAt >= marker.length)
}

/**
 * Decides, from what the parser has made of an answer so far, which tokens may come next. Thinking and prose
 * are free. A grammar starts when a tool call opens, or when an answer that must have a format begins.
 */
export class ConstrainedDecoding {
  /** Tokens that must be written next, without sampling. The caller takes them from the front. */
  readonly forcedTokens: number[] = []
  readonly #callOpenings: readonly Pattern[]
  #constraint?: TokenConstraint
  #grammar?: GrammarState
  /** The grammar in force began at the first token, and is dropped if the model chooses to think first. */
  #grammarAllowsThinking = false
  #bansEndTokens = false
  #thinkingTokens = 0

  constructor(
    private readonly rules: DecodingRules,
    private readonly parser: OutputParser,
    private readonly vocabulary: Vocabulary,
    private readonly sampling: Sampling,
  ) {
    const { callFormat } = rules.grammar
    this.#callOpenings = callFormat
      ? [...openingsOf(callFormat), ...asList(callFormat.bareHead)].map(pattern)
      : []
  }

  /** Call it once before each token. It returns the same object for as long as the constraint is the same. */
  next(outputTokens: number): TokenConstraint {
    const { rules } = this
    const thinking = this.parser.phase === "thinking"
    if (thinking && this.#grammarAllowsThinking) {
      this.dispose()
      this.#grammarAllowsThinking = false
    }
    if (thinking && !this.#grammar && this.#thinkingTokens++ === rules.thinkingLimit?.tokens) {
      this.forcedTokens.push(...this.vocabulary.encode(rules.thinkingLimit.closing, true))
    }
    if (!this.#grammar && this.forcedTokens.length === 0) {
      const gbnf =
        this.#grammarForOpenedCall() ?? (thinking ? undefined : this.#grammarForAnswer(outputTokens))
      if (gbnf) this.#grammar = this.sampling.startGrammar(gbnf)
    }
    // A grammar decides for itself where the output may end. Without one, the output may not end before
    // `minTokens`, nor during thinking if a constrained answer has yet to follow.
    const bansEndTokens =
      !this.#grammar && (outputTokens < rules.minTokens || (thinking && rules.grammar.coversWholeAnswer))
    if (
      !this.#constraint ||
      this.#constraint.grammar !== this.#grammar ||
      this.#bansEndTokens !== bansEndTokens
    ) {
      this.#bansEndTokens = bansEndTokens
      const banned = this.#grammar
        ? rules.bannedWithGrammar
        : [...rules.bannedWithoutGrammar, ...(bansEndTokens ? this.vocabulary.endTokens : [])]
      this.#constraint = { grammar: this.#grammar, banned }
    }
    return this.#constraint
  }

  /** Frees the grammar that is in force. */
  dispose(): void {
    this.#grammar?.dispose()
    this.#grammar = undefined
  }

  #grammarForAnswer(outputTokens: number): string | undefined {
    const { grammar } = this.rules
    if (!grammar.coversWholeAnswer || this.parser.phase === "calls" || this.parser.hasCalled) return undefined
    const atFirstToken = outputTokens === 0
    this.#grammarAllowsThinking = atFirstToken
    return grammar.forAnswer(atFirstToken)
  }

  #grammarForOpenedCall(): string | undefined {
    const { heldBack, phase, atLineStart, hasAnswered } = this.parser
    const { grammar } = this.rules
    if (heldBack === "" || phase === "calls") return undefined
    const { anchored, noCall, bareHead } = grammar.callFormat ?? {}
    if (anchored && (hasAnswered || phase === "thinking")) return undefined
    // The model may still answer without a tool call.
    const declining = noCall && matchAt(pattern(noCall), heldBack, 0, false)
    if (declining && "restAt" in declining) return undefined
    const startsLine = atLineStart && phase !== "thinking"
    const openings = this.#callOpenings
      .filter(({ source }) => startsLine || source !== bareHead)
      .map((opening) => matchAt(opening, heldBack, 0, false))
      .filter((match): match is PartialMatch => match !== undefined && "restAt" in match)
    if (!openings.some((match) => isCertainCall(match, startsLine))) return undefined
    // Where the name follows the marker directly, a mention reaches the name too. In the middle of a line of
    // thinking, it is taken for a mention.
    const nameFollowsMarker = openings.every(({ pattern: { source } }) => /^<[^>]*>\$NAME/.test(source))
    if (nameFollowsMarker && !atLineStart && phase === "thinking") return undefined
    return grammar.forRestOfCalls(openings, /\s$/.test(heldBack))
  }
}
