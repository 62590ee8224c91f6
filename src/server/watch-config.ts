import { watchFile } from "node:fs"
import { setTimeout as sleep } from "node:timers/promises"
import { messageOf } from "../../adapters/internal/errors.js"
import { say } from "./terminal.js"

/** Polling sees through the renames and links by which editors and deployments replace a file. */
const POLL_MS = 500
/** So that a file which is still being written is not taken for the whole. */
const SETTLE_MS = 100

export function watchConfig(path: string, apply: () => Promise<void>): void {
  watchFile(path, { interval: POLL_MS, persistent: false }, (now, before) => {
    // Node reports once on a file that does not exist.
    if (now.nlink === 0 && before.nlink === 0) return
    sleep(SETTLE_MS)
      .then(apply)
      .then(
        () => say(`Applied ${path}`),
        (error: unknown) =>
          say(`The change is refused, and the old configuration stays. ${messageOf(error)}`),
      )
  })
}
