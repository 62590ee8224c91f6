import { spawn } from "node:child_process"
import { once } from "node:events"
import { SetupError } from "../../config/errors.js"

/** Runs git, cmake or tar. What it writes goes to the user's standard error. */
export async function runTool(command: string, args: readonly string[]): Promise<void> {
  const child = spawn(command, args, { stdio: ["ignore", process.stderr, process.stderr] })
  const [code, signal] = await once(child, "exit").catch((error: Error) => {
    throw new SetupError(`This needs ${command}, which cannot be run (${error.message}). Install it.`)
  })
  if (code !== 0)
    throw new SetupError(`${command} failed (${signal ?? `exit code ${code}`}). Its reason is above.`)
}
