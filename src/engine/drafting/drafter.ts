import { escapeJson } from "../../output/read-json.js"
import { Acceptance } from "./acceptance.js"
import { findLead, type Lead } from "./lookup.js"
import { GAP } from "./outline.js"

/** The texts that an answer may repeat, besides itself. */
export interface DraftSources {
  prompt: string
  /** The request's `prediction`. */
  prediction?: string
  /** Called when a grammar first comes into force. */
  outline(): string
}

/** Tokenizes text that goes on from other text, so without a leading space of the tokenizer's own. */
export type EncodeDraft = (text: string) => number[]

/** The start of a prediction is trusted as much as a lead that agrees in this many characters. */
const PREDICTION_TRUST = 48
/** A lead that has agreed this far is followed without looking for a better one. */
const SETTLED = 48
/** More characters than a token usually has. */
const LONG_TOKEN = 12

/**
 * Guesses how one answer goes on, by finding its end in the texts that it may be copying. It compares text and
 * not tokens, so it also finds a file that is being copied into a JSON string.
 */
export class Drafter {
  /** How many tokens it has drafted, and how many of those the model has then written. */
  drafted = 0
  accepted = 0
  readonly #acceptance = new Acceptance()
  readonly #texts: string[]
  /** What is searched only while a grammar is in force. */
  #structured?: { escaped: string[]; outline: string }
  #answer = ""
  #answerTokens = 0
  #lead?: Lead
  /** The part of the last draft that has yet to be compared with the model's tokens. */
  #unverified: number[] = []

  constructor(
    private readonly sources: DraftSources,
    private readonly encode: EncodeDraft,
    private readonly maxTokens: number,
  ) {
    const { prediction, prompt } = sources
    this.#texts = prediction ? [prediction, prompt] : [prompt]
    if (prediction) this.#lead = { source: "copy", text: prediction, at: 0, agreed: PREDICTION_TRUST }
  }

  /** Takes each token of the answer. A lead is judged by it whether or not it was drafted, which costs nothing. */
  observe(token: number, text: string, underGrammar: boolean): void {
    const expected = this.#unverified.shift()
    if (expected === token) this.accepted++
    else this.#unverified = []
    this.#answer += text
    this.#answerTokens++
    const lead = this.#lead
    const agrees = lead?.text.startsWith(text, lead.at) ?? false
    if (lead && text !== "" && lead.text[lead.at] !== GAP)
      this.#acceptance.record(lead.source, lead.agreed, expected === undefined ? agrees : expected === token)
    const followed =
      lead && agrees ? { ...lead, at: lead.at + text.length, agreed: lead.agreed + text.length } : undefined
    const goesOn = followed && (followed.text[followed.at] ?? GAP) !== GAP
    this.#lead =
      goesOn && followed.agreed >= SETTLED
        ? followed
        : this.#search(underGrammar, goesOn ? followed : undefined)
  }

  /** For each of the next tokens that it could draft, the chance that this one and all before it are right. */
  chances(most: number): number[] {
    const lead = this.#lead
    if (!lead) return []
    const tokenLength = Math.max(1, this.#answer.length / Math.max(1, this.#answerTokens))
    const available = Math.ceil(this.#textAhead(most).length / tokenLength)
    // The step yields one token more than it accepts.
    const length = Math.min(most, available, this.maxTokens - this.#answerTokens - 1)
    let all = 1
    return Array.from({ length }, (_, at) => {
      all *= this.#acceptance.chance(lead.source, lead.agreed + at * tokenLength)
      return all
    })
  }

  /** The next tokens, up to this many. The caller must verify them in the next step. */
  draft(length: number): number[] {
    const tokens = this.encode(this.#textAhead(length)).slice(0, length)
    this.drafted += tokens.length
    this.#unverified = [...tokens]
    return tokens
  }

  #textAhead(tokens: number): string {
    const { text = "", at = 0 } = this.#lead ?? {}
    const [ahead = ""] = text.slice(at, at + (tokens + 1) * LONG_TOKEN).split(GAP, 1)
    return ahead.toWellFormed()
  }

  #search(underGrammar: boolean, current: Lead | undefined): Lead | undefined {
    const answer = this.#answer
    if (underGrammar)
      this.#structured ??= { escaped: this.#texts.map(escapeJson), outline: this.sources.outline() }
    const { escaped = [], outline = "" } = (underGrammar && this.#structured) || {}
    const leads = [
      current,
      ...[...escaped, ...this.#texts, answer].map((text) => findLead("copy", text, answer)),
      findLead("outline", outline, answer),
    ].filter((lead) => lead !== undefined && lead.text[lead.at] !== GAP)
    // An outline is what the grammar wants, so less of it has to agree.
    const rank = (lead: Lead | undefined): number =>
      lead ? lead.agreed * (lead.source === "outline" ? 2 : 1) : 0
    return leads.reduce((best, lead) => (rank(lead) > rank(best) ? lead : best), undefined)
  }
}
