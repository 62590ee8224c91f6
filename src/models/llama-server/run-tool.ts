import { once } from "node:events"
import spawn from "cross-spawn"
import { SetupError } from "../../config/errors.js"
import { findProgram } from "../../find-program.js"

/** Runs git, cmake or tar. What it writes goes to the user's standard error. */
export async function runTool(command: string, args: readonly string[]): Promise<void> {
  const program = await findProgram(command)
  if (!program) throw new SetupError(`This needs ${command}, which is not on the PATH. Install it.`)
  const child = spawn(program, args, { stdio: ["ignore", process.stderr, process.stderr] })
  const [code, signal] = await once(child, "exit").catch((error: Error) => {
    throw new SetupError(`This needs ${command}, which cannot be run (${error.message}). Install it.`)
  })
  if (code !== 0)
    throw new SetupError(`${command} failed (${signal ?? `exit code ${code}`}). Its reason is above.`)
}
