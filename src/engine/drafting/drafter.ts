import { escapeJson } from "../../output/read-json.js"
import { Acceptance } from "./acceptance.js"
import { IndexedText, MAX_COMPARED } from "./indexed-text.js"
import { codeAhead, type Fork, type Lead, type Voter, vote } from "./lookup.js"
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

/** The start of a request's `prediction` is trusted like a lead that has already matched this much. */
const PREDICTION_TRUST = { agreed: MAX_COMPARED, run: 16 }
/** More characters than a token usually has. */
const LONG_TOKEN = 12

/** A lead that fails may be resumed if it had matched at least this many characters. */
const WORTH_RESUMING = 12
/** A failed lead is resumed within this many tokens, which is how long a replaced word, such as a new name, may be. */
const REPLACEMENT_TOKENS = 3
/** In a vote, a resumed lead is credited with this many matched characters, times its chance of being right. */
const RESUMED_AGREEMENT = 20
/** Older matches weigh less: one this many characters back has about 80% of the weight of the latest. */
const RECENT = 500

/** The line numbers that agents' tools add to a file, such as `  12→`. A model leaves them out when it copies a line. */
const LINE_NUMBER = /\n *\d+(?:\t|→|[:|] ?)/g
/** The start of a string that is a value in JSON, or a keyword argument in Python. */
const STRING_OPENING = /(?:": ?\[?|[(,] ?\w+=)"/
const WORD_END = /[\p{L}\d_]$/u
/** The next word. In scripts without case, such as Chinese, which mostly have no spaces either, it is one character. */
const NEXT_WORD = /^.?[\p{LC}\d_]*/su
const LONG_WORD = 40

/**
 * Prompt-lookup drafting for one answer: finds the answer's last characters in the texts that it may be copying, and
 * drafts what follows them there. It compares text and not tokens, so it also finds a file that is being copied into a
 * JSON string.
 */
export class Drafter {
  readonly #acceptance = new Acceptance()
  /** The prediction, the prompt and the answer so far. */
  readonly #text: IndexedText
  readonly #answerStart: number
  #answerTokens = 0
  /** The prompt escaped as in a JSON string, and the grammar's outline. Each is indexed when it is first searched. */
  #escaped?: IndexedText
  #outline?: IndexedText
  #underGrammar = false
  /** Whether a quoted value has begun on this line, under a grammar. */
  #inString = false
  #lead?: Lead
  #forks: Fork[] = []
  #hasSearched = false
  /** The last lead worth resuming, at the place where it failed, and the answer's length in tokens at that time. */
  #failed?: { lead: Lead; answerTokens: number }
  /** The part of the last draft that has yet to be compared with the model's tokens. */
  #unverified: number[] = []

  constructor(
    private readonly sources: DraftSources,
    private readonly encode: EncodeDraft,
    private readonly maxTokens: number,
  ) {
    const { prediction = "", prompt } = sources
    this.#text = new IndexedText(prediction + GAP + prompt.replace(LINE_NUMBER, "\n"))
    this.#answerStart = this.#text.length
    if (prediction) this.#lead = { kind: "copy", text: this.#text, at: 0, ...PREDICTION_TRUST }
  }

  /** Takes each token of the answer, and scores the current lead against it, whether or not the lead was drafted. */
  observe(token: number, text: string, underGrammar: boolean): void {
    const expected = this.#unverified.shift()
    if (expected !== token) this.#unverified = []
    this.#answerTokens++
    // A token that holds only the start of a character has no text yet.
    if (text === "") return
    this.#text.append(text)
    this.#hasSearched = false
    this.#underGrammar = underGrammar
    if (!underGrammar || text.includes("\n")) this.#inString = false
    else if (text.includes('"')) this.#inString ||= STRING_OPENING.test(this.#answerEnd())
    this.#follow(text, expected === undefined ? undefined : expected === token)
    this.#lead ??= this.#resumeAfter(text)
  }

  /** For each of the next tokens that it could draft, the chance that this one and all before it are right. */
  chances(most: number): number[] {
    const lead = this.#search()
    if (!lead) return []
    const tokenLength = this.#tokenLength
    const available = Math.ceil(this.#textAhead(Math.ceil(most * tokenLength)).length / tokenLength)
    // The step yields one token more than it accepts.
    const length = Math.min(most, available, this.maxTokens - this.#answerTokens - 1)
    const chances: number[] = []
    for (let index = 0, all = 1; index < length; index++) {
      const start = lead.at + index * tokenLength
      all *= this.#acceptance.chance(lead.kind, lead.run + index) * this.#shareOf(start, start + tokenLength)
      chances.push(all)
    }
    return chances
  }

  /** The next tokens, up to this many. The caller must verify them in the next step. */
  draft(length: number): number[] {
    this.#search()
    const tokens = this.#tokensAhead(length)
    this.#unverified = [...tokens]
    return tokens
  }

  /** The mean length of the answer's tokens, in characters. The prior is two tokens of four characters. */
  get #tokenLength(): number {
    return Math.max(1, (this.#text.length - this.#answerStart + 8) / (this.#answerTokens + 2))
  }

  #answerEnd(): string {
    const { length } = this.#text
    return this.#text.slice(Math.max(this.#answerStart, length - LONG_WORD), length)
  }

  #textAhead(characters: number): string {
    if (!this.#lead) return ""
    const { text, at } = this.#lead
    const [ahead = ""] = text.slice(at, at + characters).split(GAP, 1)
    return ahead.toWellFormed()
  }

  /** Tokenizing is the slowest part of drafting, so this first tokenizes only about as much text as `length` needs. */
  #tokensAhead(length: number): number[] {
    const likely = Math.ceil((length + 3) * this.#tokenLength * 1.25)
    const text = this.#textAhead(likely)
    const tokens = this.encode(text)
    // The text may end inside the last token, so one token more than `length` is needed.
    const isEnough = tokens.length > length || text.length < likely
    return (isEnough ? tokens : this.encode(this.#textAhead(likely + length * LONG_TOKEN))).slice(0, length)
  }

  /** The share of the votes that stayed with the lead through this stretch of its text. */
  #shareOf(start: number, end: number): number {
    let product = 1
    for (const { at, share } of this.#forks) if (at >= start && at < end) product *= share
    return product
  }

  /**
   * Moves the lead past a token, or drops the lead. A draft with the right text still misses if it is tokenized
   * differently.
   */
  #follow(text: string, draftWasRight: boolean | undefined): void {
    const lead = this.#lead
    if (!lead) return
    const agrees = lead.text.hasAt(lead.at, text)
    const share = this.#shareOf(lead.at, lead.at + text.length)
    if (codeAhead(lead, 0) !== 0) this.#acceptance.record(lead.kind, lead.run, share, draftWasRight ?? agrees)
    if (agrees) {
      lead.at += text.length
      lead.agreed += text.length
      lead.run++
      return
    }
    if (lead.agreed >= WORTH_RESUMING) this.#failed = { lead, answerTokens: this.#answerTokens }
    this.#lead = undefined
    this.#forks = []
  }

  /**
   * Assumes that the answer has just replaced the word at which a lead failed, as in a rename, and resumes after that
   * word.
   */
  #resumeAfter(written: string): Lead | undefined {
    const failed = this.#failed
    if (!failed || this.#answerTokens - failed.answerTokens >= REPLACEMENT_TOKENS) return undefined
    if (!WORD_END.test(written)) return undefined
    const { text, at } = failed.lead
    const [replaced = ""] = NEXT_WORD.exec(text.slice(at, at + LONG_WORD)) ?? []
    return { kind: "resumed", text, at: at + replaced.length, agreed: 0, run: 0 }
  }

  /** Chooses the lead, once a step, by a vote among the current lead and every place that matches the answer's end. */
  #search(): Lead | undefined {
    if (this.#hasSearched) return this.#lead
    this.#hasSearched = true
    const current = this.#lead
    const tokenLength = this.#tokenLength
    const voters: Voter[] = []
    const enter = (lead: Lead): void => {
      if (codeAhead(lead, 0) !== 0) voters.push({ lead, weight: this.#weightOf(lead) })
    }
    if (current) enter(current)
    for (const text of this.#searchedTexts()) {
      const kind = text === this.#outline ? "outline" : "copy"
      for (const at of text.placesLike(this.#text)) {
        const agreed = text === current?.text && at === current.at ? 0 : text.agreedBefore(at, this.#text)
        if (agreed > 0) enter({ kind, text, at, agreed, run: agreed / tokenLength })
      }
    }
    const { lead, forks } = vote(voters, current)
    this.#lead = lead
    this.#forks = forks
    return lead
  }

  #searchedTexts(): IndexedText[] {
    if (!this.#underGrammar) return [this.#text]
    this.#outline ??= new IndexedText(this.sources.outline())
    if (!this.#inString) return [this.#text, this.#outline]
    this.#escaped ??= new IndexedText(escapeJson(this.#text.slice(0, this.#answerStart)))
    return [this.#text, this.#outline, this.#escaped]
  }

  /** A lead's weight in the vote. One long match outweighs many short ones, and a recent match outweighs an old one. */
  #weightOf({ kind, text, at, agreed }: Lead): number {
    const isResumed = kind === "resumed"
    const credit = isResumed ? RESUMED_AGREEMENT * this.#acceptance.chance(kind, 0) : 0
    const agreement = Math.min(agreed + credit, MAX_COMPARED)
    const age = isResumed ? 0 : text.length - at
    return (agreement * agreement * agreement) / Math.cbrt(1 + age / RECENT)
  }
}
