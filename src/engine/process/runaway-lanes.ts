// Shared by the watchdog's thread, the model's process and the server.

/**
 * The kinds of work that are watched, one piece of each at a time. A `call` blocks the event loop, and so holds up
 * a `token` that is under way. It comes first, because the first lane that is busy is the one to blame.
 */
export const LANES = [
  { name: "call", limitSeconds: 15 },
  { name: "token", limitSeconds: 5 },
] as const

export type Lane = (typeof LANES)[number]["name"]

/** A lane is two integers in shared memory: the serial number of its work (0 when idle), and the call's id. */
export const LANE_FIELDS = 2

/** The descriptor of a pipe to the server. The watchdog writes the call's id to it before it ends the process. */
export const RUNAWAY_FD = 4
