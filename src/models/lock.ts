import { mkdir } from "node:fs/promises"
import { basename, dirname, join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"

const RETRY_MS = 200
/** How long the lock of a killed process blocks others. */
const STALE_MS = 5000

export interface LockOptions {
  signal?: AbortSignal
  /** Called once, if another process holds the lock. */
  onWait?(): void
}

/** Runs `work` while no other process changes this folder of the store. */
export async function withFolderLock<Result>(
  folder: string,
  { signal, onWait }: LockOptions,
  work: () => Promise<Result>,
): Promise<Result> {
  // Imported only here, because it hooks the process's signals, which most runs do not need.
  const { lock } = (await import("proper-lockfile")).default
  await mkdir(dirname(folder), { recursive: true, mode: 0o700 })
  const options = {
    // Beside the folder, since the work may remove the folder itself.
    lockfilePath: join(dirname(folder), `.${basename(folder)}.lock`),
    realpath: false,
    stale: STALE_MS,
    // A laptop that sleeps lets its lock go stale. The work goes on, and the checksum still guards the file.
    onCompromised: () => {},
  }
  for (let tries = 0; ; tries++) {
    const release = await lock(folder, options).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ELOCKED") throw error
    })
    if (release) return work().finally(() => release().catch(() => {}))
    if (tries === 0) onWait?.()
    await sleep(RETRY_MS, undefined, { signal })
  }
}
