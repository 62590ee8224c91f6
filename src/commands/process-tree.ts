import { execFile } from "node:child_process"
import { readdir, readFile } from "node:fs/promises"
import { setTimeout as sleep } from "node:timers/promises"
import { promisify } from "node:util"
import { windowsProgram } from "../windows-program.js"

const run = promisify(execFile)

/** How long the processes get after SIGTERM. `docker run` needs that signal to stop its container. */
const GRACE_MS = 5000
/** How long to wait after SIGKILL. A process that is freeing a GPU's memory can stay in the process table for a while. */
const KILLED_MS = 30_000
const POLL_MS = 25

/** Each line is "ID STATE PARENT GROUP". Linux's come from /proc, since a container may have no `ps`. */
async function processLines(): Promise<string[]> {
  if (process.platform !== "linux")
    return (
      await run("/bin/ps", ["-A", "-o", "pid=", "-o", "stat=", "-o", "ppid=", "-o", "pgid="])
    ).stdout.split("\n")
  const ids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name))
  const stats = await Promise.all(ids.map((id) => readFile(`/proc/${id}/stat`, "utf8").catch(() => "")))
  return stats.map((stat) => stat.replace(/\(.*\)/s, ""))
}

/** The living members of a process group and of `known`, with their descendants, which may have left the group. */
async function findTree(leader: number, known: ReadonlySet<number>): Promise<Set<number>> {
  const rows = (await processLines())
    .map((line) => line.trim().split(/\s+/))
    .filter(([, state = "Z"]) => !state.startsWith("Z"))
    .map(([id, , parent, group]) => ({ id: Number(id), parent: Number(parent), group: Number(group) }))
  const tree = new Set(rows.filter(({ id, group }) => group === leader || known.has(id)).map(({ id }) => id))
  // A set's iterator also visits what is added on the way.
  for (const member of tree) for (const { id, parent } of rows) if (parent === member) tree.add(id)
  return tree
}

function signalAll(ids: Iterable<number>, signal: NodeJS.Signals): void {
  for (const id of ids) {
    try {
      process.kill(id, signal)
    } catch {
      // It has ended since it was listed.
    }
  }
}

/** Ends a process and all its descendants, and waits until they are gone. On POSIX it must lead a process group. */
export async function endProcessTree(leader: number): Promise<void> {
  if (process.platform === "win32") {
    const taskkill = windowsProgram("taskkill")
    await run(taskkill, ["/pid", String(leader), "/t", "/f"], { windowsHide: true }).catch(() => {})
    return
  }
  const start = performance.now()
  let tree = await findTree(leader, new Set())
  signalAll(tree, "SIGTERM")
  while (tree.size > 0 && performance.now() - start < GRACE_MS + KILLED_MS) {
    await sleep(POLL_MS)
    tree = await findTree(leader, tree)
    if (performance.now() - start > GRACE_MS) signalAll(tree, "SIGKILL")
  }
}
