/** A place in a prompt at which later prompts are likely to diverge from it, so that its state is worth keeping. */
export type PromptBoundary =
  /** The end of the system prompt and the tools. */
  | "system"
  /** The end of a user's message. */
  | "turn"
  /** The end of a tool's result. */
  | "tool-result"
  /** The end of what a waiting prompt has in common with this one. */
  | "shared-prefix"
