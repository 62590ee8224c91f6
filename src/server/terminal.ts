import { shellOn } from "../clients/shells/index.js"
import type { Progress } from "../models/store.js"

const BAR_WIDTH = 24

/** Any command that is printed for the user to copy is written for this shell. */
export const userShell = shellOn(process.platform, process.env)

/** Lines hold names that clients chose, which must not be able to forge a line or steer the terminal. */
export function printable(line: string): string {
  return line.replace(/\p{Cc}/gu, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`)
}

export function say(line: string): void {
  console.log(printable(line))
}

/** Writes to standard error, which leaves standard output for a command's result. */
export function notice(line: string): void {
  console.error(printable(`dragoman: ${line}`))
}

export function size(bytes: number): string {
  return bytes >= 1e9
    ? `${(bytes / 1e9).toFixed(1)} GB`
    : bytes >= 1e6
      ? `${Math.round(bytes / 1e6)} MB`
      : `${Math.ceil(bytes / 1e3)} kB`
}

/** Redraws one line in a terminal. Elsewhere it writes a line for every tenth. */
export const progressBar: Progress = (label) => {
  const { stderr } = process
  let drawn = -1
  return (done, total) => {
    const share = total > 0 ? Math.min(1, done / total) : 1
    const step = Math.floor(share * (stderr.isTTY ? 500 : 10))
    if (step === drawn) return
    drawn = step
    const bar = "█".repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, "░")
    const figures = `${bar} ${Math.floor(share * 100)}% of ${size(total)}`
    if (!stderr.isTTY) return void stderr.write(`${label} ${figures}\n`)
    const room = Math.max(0, (stderr.columns || 80) - figures.length - 2)
    stderr.write(`\r${label.slice(0, room)} ${figures}${share === 1 ? "\n" : ""}`)
  }
}
