/** The context that most coding agents need to work at all. */
export const AGENT_CONTEXT = 32_768

/** A context that suits any coding agent. In half of it, Claude Code's prompt and reserves leave no room. */
export const CODING_CONTEXT = 65_536
