/** The context that most coding agents need to work at all. */
export const AGENT_CONTEXT = 32_768

/** A context that suits any coding agent. At 32,768, Claude Code's prompt and reserves leave no room to work. */
export const CODING_CONTEXT = 65_536
