import { createHash } from "node:crypto"
import { readdir, readFile, rm, rmdir, stat } from "node:fs/promises"
import { join } from "node:path"
import writeFileAtomic from "write-file-atomic"
import * as z from "zod"
import { isObject, omit, tryParse } from "../../../adapters/util/json.js"
import { SetupError } from "../../config/errors.js"
import { type StoredKey, storedKeySchema } from "../keys.js"
import type { Database } from "../sql/database.js"
import { importAll, notesUnder, type UsageItem } from "../sql/imports.js"
import type { RecordRow } from "../sql/records.js"
import type { Log } from "../store.js"
import { addUsage, type UsageRow } from "../usage.js"

// Reads what releases before 0.2.0 kept in the home folder: keys.json, usage/DAY.jsonl and responses/DIGEST.json.

const USAGE_FILE = /^\d{4}-\d\d-\d\d\.jsonl$/
const RECORD_FILE = /^[\da-f]{64}\.json$/
/** The first line of a record that has a parent is the parent's file name. */
const PARENT_LINE = /^([\da-f]{64}\.json)\n/
const PARENT_LINE_BYTES = 70

const keyFileSchema = z.object({ version: z.literal(1), keys: z.array(storedKeySchema) })
/** Replaces the keys. An earlier release refuses this file, whereas with no file it would ask for no key. */
const MOVED_KEYS = '{ "version": 2, "moved_to": "dragoman.db" }\n'

/** A file may be missing because another process has just moved it into the same database. */
export function unlessMissing<Result>(reading: Promise<Result>): Promise<Result | undefined> {
  return reading.catch((error: NodeJS.ErrnoException) =>
    error.code === "ENOENT" ? undefined : Promise.reject(error),
  )
}

export async function namesIn(folder: string, pattern: RegExp): Promise<string[]> {
  const names = (await unlessMissing(readdir(folder))) ?? []
  return names.filter((name) => pattern.test(name)).sort()
}

/** A damaged file must not pass for an empty one, since a server with no keys asks for none. */
export async function readOldKeys(home: string): Promise<StoredKey[]> {
  const path = join(home, "keys.json")
  const text = await unlessMissing(readFile(path, "utf8"))
  if (text === undefined || text === MOVED_KEYS) return []
  const { data } = keyFileSchema.safeParse(tryParse(text.replace(/^\uFEFF/, "")))
  if (!data) throw new SetupError(`${path} cannot be read: it is damaged, or from a later release`)
  return data.keys
}

/** The sums of a file's lines, without any that is torn. */
function parseUsage(text: string): UsageRow[] {
  const rows: UsageRow[] = []
  for (const line of text.split("\n")) {
    const row = tryParse(line)
    if (isObject(row) && row.version === 1) addUsage(rows, omit(row, ["version"]) as unknown as UsageRow)
  }
  return rows
}

/** A usage file only grew. So what is noted is a length and a digest, and a longer file gives only its new lines. */
async function newUsageIn(database: Database, folder: string, name: string): Promise<UsageItem> {
  const bytes = (await unlessMissing(readFile(join(folder, name)))) ?? Buffer.alloc(0)
  const day = name.slice(0, 10)
  const prefix = `usage ${day} `
  const itemOf = (length: number): string =>
    `${prefix}${length} ${createHash("sha256").update(bytes.subarray(0, length)).digest("hex")}`
  let done = 0
  for (const { item } of await notesUnder(database, prefix)) {
    const length = Number.parseInt(item.slice(prefix.length), 10)
    if (length > done && item === itemOf(length)) done = length
  }
  return { item: itemOf(bytes.length), days: { [day]: parseUsage(bytes.subarray(done).toString()) } }
}

/** A record's age is its file's. That of a deleted record is 1970. */
async function readRecordFile(folder: string, name: string): Promise<RecordRow> {
  const path = join(folder, name)
  const [bytes, { mtimeMs }] = await Promise.all([readFile(path), stat(path)])
  const parent = PARENT_LINE.exec(bytes.toString("latin1", 0, PARENT_LINE_BYTES))?.[1] ?? null
  const body = parent ? bytes.subarray(PARENT_LINE_BYTES) : bytes
  return { name, parent, written_ms: mtimeMs, owner: "", body }
}

/** Leaves the files as they are. */
export async function importOldFiles(database: Database, home: string, log: Log): Promise<void> {
  const [usageFolder, responses] = [join(home, "usage"), join(home, "responses")]
  const usage: UsageItem[] = []
  for (const name of await namesIn(usageFolder, USAGE_FILE))
    usage.push(await newUsageIn(database, usageFolder, name))
  const source = {
    keys: await readOldKeys(home),
    usage,
    recordNames: await namesIn(responses, RECORD_FILE),
    readRecord: (name: string) => unlessMissing(readRecordFile(responses, name)),
  }
  if (await importAll(database, source))
    log("Copied the keys, usage and stored responses of an earlier release to the database.")
}

/** For files that have been imported. `secure` is called before each kind goes, to put their copies on the disk. */
export async function removeOldFiles(home: string, secure: () => void): Promise<void> {
  if ((await readOldKeys(home)).length > 0) {
    secure()
    await writeFileAtomic(join(home, "keys.json"), MOVED_KEYS)
  }
  for (const [kind, pattern] of Object.entries({
    usage: USAGE_FILE,
    responses: /^[\da-f-]+\.(json|part)$/,
  })) {
    const folder = join(home, kind)
    const names = await namesIn(folder, pattern)
    if (names.length === 0) continue
    secure()
    for (const name of names) await rm(join(folder, name), { force: true })
    // The folder stays if it holds anything else.
    await rmdir(folder).catch(() => {})
  }
}
