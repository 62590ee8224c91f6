import { createHash } from "node:crypto"
import { readdir, readFile, stat } from "node:fs/promises"
import { join } from "node:path"
import type { ISql, Sql } from "postgres"
import type { StorePaths } from "../files/file-store.js"
import { KeyFile } from "../files/key-file.js"
import { parseRecordFile } from "../files/record-files.js"
import { parseUsage } from "../files/usage-files.js"
import { addUsageRows } from "./usage.js"

// Copies a server's files into the database, and leaves them as they are. Each item is noted in `dragoman_imports`
// with its copy, so that none is counted twice, and none that was deleted or revoked in the database comes back.

export async function namesIn(folder: string, pattern: RegExp): Promise<string[]> {
  const names = await readdir(folder).catch((error: NodeJS.ErrnoException) =>
    error.code === "ENOENT" ? [] : Promise.reject(error),
  )
  return names.filter((name) => pattern.test(name)).sort()
}

/** Resolves to false if the item had been noted already. */
async function note(sql: ISql, item: string): Promise<boolean> {
  return (await sql`INSERT INTO dragoman_imports VALUES (${item}) ON CONFLICT DO NOTHING`).count > 0
}

async function notedUnder(sql: ISql, prefix: string): Promise<string[]> {
  const rows = await sql<
    { item: string }[]
  >`SELECT item FROM dragoman_imports WHERE starts_with(item, ${prefix})`
  return rows.map(({ item }) => item.slice(prefix.length))
}

async function importKeys(client: Sql, path: string): Promise<number> {
  let imported = 0
  for (const key of await new KeyFile(path).list()) {
    imported += await client.begin(async (sql) => {
      if (!(await note(sql, `key ${key.digest} ${key.revoked_at ? "revoked" : "added"}`))) return 0
      // The database's own key of that name stays, unless it is this key and the file has since revoked it.
      const { count } = await sql`
        INSERT INTO dragoman_keys AS old VALUES (${key.name}, ${sql.json(key)})
        ON CONFLICT (name) DO UPDATE SET entry = excluded.entry || old.entry WHERE old.entry->>'digest' = ${key.digest}`
      return count
    })
  }
  return imported
}

/** A usage file only grows. So what is noted is a length and a digest, and a longer file gives only its new lines. */
async function importUsage(client: Sql, folder: string): Promise<number> {
  let imported = 0
  for (const name of await namesIn(folder, /^\d{4}-\d\d-\d\d\.jsonl$/)) {
    const [day, bytes] = [name.slice(0, 10), await readFile(join(folder, name))]
    const markOf = (length: number): string =>
      `${length} ${createHash("sha256").update(bytes.subarray(0, length)).digest("hex")}`
    imported += await client.begin(async (sql) => {
      await sql`SELECT pg_advisory_xact_lock(hashtext('dragoman_imports'))`
      const marks = await notedUnder(sql, `usage ${day} `)
      const lengths = marks.map((mark) => Number.parseInt(mark, 10))
      const done = Math.max(0, ...lengths.filter((length, at) => marks[at] === markOf(length)))
      if (done === bytes.length) return 0
      await note(sql, `usage ${day} ${markOf(bytes.length)}`)
      await addUsageRows(sql, { [day]: parseUsage(bytes.subarray(done).toString()) })
      return 1
    })
  }
  return imported
}

async function importRecords(client: Sql, folder: string): Promise<number> {
  const waiting = new Set(await namesIn(folder, /^[\da-f]{64}\.json$/))
  if (waiting.size === 0) return 0
  for (const name of await notedUnder(client, "record ")) waiting.delete(name)
  let imported = 0
  async function importWithAncestors(name: string): Promise<void> {
    if (!waiting.delete(name)) return
    const path = join(folder, name)
    const { parent = null, text } = parseRecordFile(await readFile(path, "utf8"))
    const { mtimeMs } = await stat(path)
    if (parent) await importWithAncestors(parent)
    await client.begin(async (sql) => {
      if (!(await note(sql, `record ${name}`))) return
      const { count } = await sql`
        INSERT INTO dragoman_records SELECT ${name}, ${parent}, ${mtimeMs}::float8, ${Buffer.from(text)}
        WHERE ${parent}::text IS NULL OR EXISTS (SELECT FROM dragoman_records WHERE name = ${parent})
        ON CONFLICT DO NOTHING`
      imported += count
    })
  }
  for (const name of waiting) await importWithAncestors(name)
  return imported
}

/** Gives a sentence for the log, if there was anything new. */
export async function importFiles(sql: Sql, paths: StorePaths): Promise<string | undefined> {
  const counts = {
    keys: await importKeys(sql, paths.keys),
    "days of usage": await importUsage(sql, paths.usage),
    "stored responses": await importRecords(sql, paths.responses),
  }
  const copied = Object.entries(counts).flatMap(([what, count]) => (count > 0 ? [`${what}: ${count}`] : []))
  return copied.length > 0 ? `Copied from the files to the database (${copied.join(", ")}).` : undefined
}
