import { mkdir, readFile, rm, writeFile } from "node:fs/promises"
import { join } from "node:path"
import type { Sql } from "postgres"
import { replaceFile } from "../../replace-file.js"
import { namesIn } from "./import-files.js"
import { type UsageBatch, writeBatch } from "./usage.js"

// A server that stops while the database is away leaves its unwritten usage in a file, for the next start to send.

export async function spool(folder: string, batches: UsageBatch[]): Promise<void> {
  const path = join(folder, `unsent-${batches[0]?.writer}.json`)
  await mkdir(folder, { recursive: true })
  await writeFile(`${path}.part`, JSON.stringify({ version: 1, batches }))
  await replaceFile(`${path}.part`, path)
}

export async function sendSpooled(sql: Sql, folder: string): Promise<void> {
  for (const name of await namesIn(folder, /^unsent-.*\.json$/)) {
    const path = join(folder, name)
    const { version, batches } = JSON.parse(await readFile(path, "utf8"))
    if (version !== 1) continue
    for (const batch of batches) await writeBatch(sql, batch)
    await rm(path, { force: true })
  }
}
