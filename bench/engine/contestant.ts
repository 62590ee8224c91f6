export interface Message {
  role: "system" | "user" | "assistant"
  content: string
}

/** An answer's tokens, as the server counts them. Not every server reports the optional ones. */
export interface Counts {
  tokens: number
  promptTokens?: number
  cachedTokens?: number
  drafted?: number
  accepted?: number
}

/** One answer, timed from the moment of asking. */
export interface Timed extends Counts {
  firstMs: number
  lastMs: number
  text: string
}

/** A JSON Schema that the answer must fit. */
export type Schema = Record<string, unknown>

export interface Setup {
  /** GGUF files by name. The first is loaded at the start. */
  models: Record<string, string>
  threads?: number
  /** With this, every server gets four sequences of this many tokens. Without it, each keeps its defaults. */
  context?: number
  /** More lines for each of Dragoman's `[models]` tables. */
  settings?: string
  /** Dragoman's `main.js`, if not this checkout's. */
  dragoman?: string
  /** Dragoman's `DRAGOMAN_HOME`, if not an empty folder. */
  home?: string
  /** More environment variables for the servers. */
  env?: Record<string, string>
}

/** One of the programs that are compared. */
export interface Contestant {
  readonly name: string
  /** Its version, for the report. */
  build(): string
  start(): Promise<void>
  /** Waits for its idle work, such as saving its cache, so that none of that lands in the next measurement. */
  settle(): Promise<void>
  stop(): Promise<void>
  /** Asks greedily. Only one model is in memory at a time, so naming another swaps it in. */
  ask(model: string, messages: Message[], maxTokens: number, schema?: Schema): Promise<Timed>
}

/** The order of a round's turns. Each round starts with the next contestant. */
export function rotated<T>(contestants: readonly T[], round: number): T[] {
  const first = round % contestants.length
  return [...contestants.slice(first), ...contestants.slice(0, first)]
}
