/** A summary that stands in for the turns before it. */
export interface Summary {
  text: string
  /** The user's own earlier messages stay in the conversation too. */
  keepsUser?: boolean
}

export interface SummarizeEdit {
  /** The prompt's length, in tokens, from which to summarise. Without it, the request asks for a summary now. */
  threshold?: number
  /** The reply ends after the summary. Otherwise the model goes on to answer from it. */
  pause: boolean
  /** The client's instructions for writing the summary, which replace ours. */
  instructions?: string
  keepsUser?: boolean
}

export interface ClearResultsEdit {
  /** The edit applies once the prompt has more than this many tokens, or tool calls. */
  threshold: { unit: "tokens" | "calls"; value: number }
  /** How many of the latest results stay. */
  keep: number
  /** The edit applies only if it frees at least this many tokens. */
  leastTokens?: number
  exceptTools?: string[]
  /** The tools whose calls lose their arguments too, or true for all. */
  arguments?: boolean | string[]
}

/** How a client wants the server to shorten its conversation. It is empty if the history only holds a summary. */
export interface ContextEdits {
  summarize?: SummarizeEdit
  clearResults?: ClearResultsEdit
}
