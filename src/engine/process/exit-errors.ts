import { ProxyError, type SerializedError, serializeError } from "../../../adapters/internal/errors.js"
import { runawayError } from "../runaway.js"

const LAST_LINES = 3
/** A frame of a stack trace, as V8, glibc and gdb write them. Dozens of them follow the line that gives the cause. */
const STACK_FRAME = /^\s*(at |#\d+ |\d+: |-+ \w+ stack trace)|\[0x[\da-f]+\]$/
const RESTART = "engine_restarted"

/** Whether a call failed only because the watchdog ended the process to stop another call. It can be made again. */
export function isRestart(error: unknown): boolean {
  return error instanceof ProxyError && error.details.code === RESTART
}

export interface ProcessExit {
  /** The signal or the exit code. */
  cause: string
  /** The last that the process wrote. */
  stderr: string
  /** The id of the call that the watchdog stopped, if that is why the process ended. */
  runaway?: number
}

/** The error for a call whose process has ended. */
export function exitError(callId: number, { cause, stderr, runaway }: ProcessExit): SerializedError {
  if (runaway === callId) return serializeError(runawayError())
  if (runaway !== undefined)
    return { kind: "internal", message: "The model's process was restarted", details: { code: RESTART } }
  const lines = stderr.split(/\r?\n/).filter((line) => line.trim() !== "" && !STACK_FRAME.test(line))
  const last = lines.slice(-LAST_LINES).join("\n")
  return {
    kind: "internal",
    message: `The model's process died (${cause})${last && `: ${last}`}`,
    details: {},
  }
}
