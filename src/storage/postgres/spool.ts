import { mkdir, readFile, rm } from "node:fs/promises"
import { join } from "node:path"
import writeFileAtomic from "write-file-atomic"
import { namesIn, unlessMissing } from "../files/old-files.js"
import type { Database } from "../sql/database.js"
import { type UsageBatch, writeBatch } from "../sql/usage.js"

// While the database is unavailable, a replica saves its batches of usage in files, whose names sort in their order.

export async function spool(folder: string, batch: UsageBatch): Promise<void> {
  const name = `unsent-${batch.writer}-${String(batch.number).padStart(12, "0")}.json`
  await mkdir(folder, { recursive: true })
  await writeFileAtomic(join(folder, name), JSON.stringify({ version: 1, batches: [batch] }))
}

export async function sendSpooled(database: Database, folder: string): Promise<void> {
  for (const name of await namesIn(folder, /^unsent-.*\.json$/)) {
    const path = join(folder, name)
    const { version, batches } = JSON.parse((await unlessMissing(readFile(path, "utf8"))) ?? "{}")
    if (version !== 1) continue
    for (const batch of batches) await writeBatch(database, batch)
    await rm(path, { force: true })
  }
}
