import { rename } from "node:fs/promises"
import { setTimeout as sleep } from "node:timers/promises"

const RETRY_MS = 50
const RETRIES = 200
const IN_USE = ["EPERM", "EACCES", "EBUSY"]

/**
 * Renames a finished file into its place. Windows refuses that while a reader or a virus scanner has either file
 * open, so there it is tried for ten seconds.
 */
export async function replaceFile(from: string, to: string, platform = process.platform): Promise<void> {
  for (let retries = platform === "win32" ? RETRIES : 0; ; retries--) {
    try {
      return await rename(from, to)
    } catch (error) {
      if (retries === 0 || !IN_USE.includes(String((error as NodeJS.ErrnoException).code))) throw error
    }
    await sleep(RETRY_MS)
  }
}
