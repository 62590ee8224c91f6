export interface Message {
  role: "system" | "user" | "assistant"
  content: string
}

/** One greedy answer, timed from the moment of asking. */
export interface Timed {
  firstMs: number
  lastMs: number
  tokens: number
  text: string
}

/** A JSON Schema that the answer must fit. */
export type Schema = Record<string, unknown>

export interface Setup {
  /** GGUF files by name. The first is loaded at the start. */
  models: Record<string, string>
  threads: number
  context: number
  /** More lines for each of Dragoman's `[models]` tables. */
  settings?: string
}

/** One of the programs that are compared. */
export interface Contestant {
  readonly name: string
  /** Its version, for the report. */
  build(): string
  start(): Promise<void>
  stop(): Promise<void>
  /** Only one model is in memory at a time, so naming another swaps it in. */
  ask(model: string, messages: Message[], maxTokens: number, schema?: Schema): Promise<Timed>
}
