import type { CallRecord } from "../app/call.js"
import type { Progress } from "../engine/models/store.js"

const BAR_WIDTH = 24
const LOSSES_SHOWN = 5

/** Lines hold names that clients chose, which must not be able to forge a line or steer the terminal. */
export function printable(line: string): string {
  return line.replace(/\p{Cc}/gu, (char) => `\\x${char.charCodeAt(0).toString(16).padStart(2, "0")}`)
}

export function say(line: string): void {
  console.log(printable(line))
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

export function logCall({
  method,
  path,
  status,
  backend,
  ms,
  firstTokenMs,
  usage,
  losses,
  error,
}: CallRecord): void {
  const lost = losses.map((loss) => `${loss.path.slice(0, 80)} ${loss.action}`)
  const miss = usage?.cacheMiss
  const fields = [
    new Date().toTimeString().slice(0, 8),
    `${status} ${method} ${path}`,
    backend && `→ ${backend}`,
    `${Math.round(ms)} ms`,
    firstTokenMs !== undefined && `first token ${Math.round(firstTokenMs)} ms`,
    usage &&
      `${usage.inputTokens} in${usage.cacheReadTokens ? ` (${usage.cacheReadTokens} cached)` : ""}, ${usage.outputTokens} out`,
    miss && `prompt diverged at token ${miss.token}${miss.path ? ` in ${miss.path}` : ""}`,
    lost.length > 0 &&
      `losses: ${lost.slice(0, LOSSES_SHOWN).join(", ")}${lost.length > LOSSES_SHOWN ? ` and ${lost.length - LOSSES_SHOWN} more` : ""}`,
    error?.slice(0, 300),
  ]
  say(fields.filter(Boolean).join("  "))
}
