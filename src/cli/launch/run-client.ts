import { once } from "node:events"
import { constants } from "node:os"
import spawn from "cross-spawn"

const ON_WINDOWS = process.platform === "win32"
/** Windows has no way to pass a signal on. */
const FORWARDED: NodeJS.Signals[] = ON_WINDOWS ? [] : ["SIGTERM", "SIGHUP"]
/** The terminal sends these to the client directly, and the client decides what they mean. */
const IGNORED: NodeJS.Signals[] = ON_WINDOWS ? ["SIGINT", "SIGBREAK", "SIGHUP"] : ["SIGINT", "SIGQUIT"]

function exitCodeOf(signal: NodeJS.Signals): number {
  return 128 + constants.signals[signal]
}

/** While no client runs, a signal calls `process.exit`, so that the `exit` listeners clean up. */
export function exitOnSignal(): void {
  for (const signal of [...FORWARDED, ...IGNORED]) process.on(signal, () => process.exit(exitCodeOf(signal)))
}

/** Gives the terminal to a program, and returns its exit code as a shell would. */
export async function runClient(
  path: string,
  args: string[],
  { env, umask }: { env: NodeJS.ProcessEnv; umask: number },
): Promise<number> {
  // Dragoman's umask would make every file that the client writes unreadable to others.
  const previous = process.umask(umask)
  // On Windows, npm installs a `.cmd` shim, which only cmd.exe can start. cross-spawn escapes the arguments for it.
  const child = spawn(path, args, { env, stdio: "inherit" })
  process.umask(previous)
  for (const signal of IGNORED) process.removeAllListeners(signal).on(signal, () => {})
  for (const signal of FORWARDED) process.removeAllListeners(signal).on(signal, () => child.kill(signal))
  const [code, signal] = await once(child, "exit")
  exitOnSignal()
  return code ?? exitCodeOf(signal)
}
