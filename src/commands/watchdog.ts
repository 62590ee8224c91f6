import spawn from "cross-spawn"
import { endProcessTree } from "./process-tree.js"

// A process of its own, which runs one command and ends it, with its descendants, when its IPC channel closes.
// The system closes that channel however Dragoman ends, also after a `kill -9`.

/** What the watchdog is to run. It is the only message that the watchdog gets. */
export interface Launch {
  program: string
  args: string[]
  env: NodeJS.ProcessEnv
  cwd: string
}

/** `ended` completes a sentence about the program, as in "exited with code 1". */
export type WatchdogReport = { pid: number } | { ended: string }

function report(message: WatchdogReport): Promise<unknown> {
  // If the channel has closed, the callback gets the error, which is ignored, since the parent has gone.
  return new Promise((resolve) => process.send?.(message, resolve))
}

async function supervise({ program, args, env, cwd }: Launch): Promise<void> {
  const isWindows = process.platform === "win32"
  // cross-spawn can start a `.cmd` shim on Windows. Elsewhere, `detached` makes the program lead a process group.
  const child = spawn(program, args, {
    env,
    cwd,
    stdio: ["ignore", "inherit", "inherit"],
    detached: !isWindows,
    windowsHide: true,
  })
  const { pid } = child
  if (pid !== undefined) void report({ pid })
  const ended = await new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(`cannot be run (${error.message})`))
    child.on("exit", (code, signal) =>
      resolve(signal ? `was ended by ${signal}` : `exited with code ${code}`),
    )
    for (const event of ["disconnect", "SIGTERM", "SIGINT", "SIGHUP"])
      process.on(event, () => resolve("was stopped"))
    if (!process.connected) resolve("was stopped")
  })
  await report({ ended })
  // Windows finds descendants only through a living process, and soon gives a dead one's id to another.
  if (pid !== undefined && !(isWindows && child.exitCode !== null)) await endProcessTree(pid)
  process.exit(0)
}

process.once("message", supervise)
