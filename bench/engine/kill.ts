import { readFileSync } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { familyOf, type Program } from "../../test/support/processes.js"

const EXIT_LIMIT_MS = 10_000

/** Gives undefined where `action` fails, as anything done to a process does once it has ended. */
function attempt<T>(action: () => T): T | undefined {
  try {
    return action()
  } catch {
    return undefined
  }
}

/** A process has given its memory back when it is gone, or is a zombie with no other thread. */
function holdsMemory(id: number): boolean {
  const status = attempt(() => readFileSync(`/proc/${id}/status`, "utf8"))
  return status !== undefined && !(/^State:\s+Z/m.test(status) && /^Threads:\s+[01]$/m.test(status))
}

/** Ends a program and its descendants at once. It waits for their memory, since the next server fits itself to what is free. */
export async function kill(program: Program): Promise<void> {
  const { pid, exitCode, signalCode } = program.child
  if (pid === undefined || exitCode !== null || signalCode !== null) return
  const family = attempt(() => familyOf(pid)) ?? [pid]
  for (const id of family) attempt(() => process.kill(id, "SIGKILL"))
  const deadline = Date.now() + EXIT_LIMIT_MS
  while (family.some(holdsMemory) && Date.now() < deadline) await sleep(5)
}
