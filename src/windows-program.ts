import { join } from "node:path"

/** The path of one of Windows' own programs. Its name alone could find another, in the working directory or on the path. */
export function windowsProgram(name: string): string {
  return join(process.env.SystemRoot ?? "C:\\Windows", "System32", `${name}.exe`)
}
