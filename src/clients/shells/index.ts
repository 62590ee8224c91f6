import { posix } from "./posix.js"
import { powershell } from "./powershell.js"
import type { Shell } from "./shell.js"

/** The shell that a user most likely types in. On Windows, Git Bash and Cygwin show themselves by setting `SHELL`. */
export function shellOn(platform: string, env: Record<string, string | undefined> = {}): Shell {
  return platform === "win32" && !env.SHELL ? powershell : posix
}
