import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { scratchFolder } from "../support/processes.js"
import { startBareWorker } from "../support/worker.js"

// Copies Durable Object storage to and from JSON, with a Worker that takes the place of ours on the same storage.
// A BLOB is kept as `{text}`, since all of ours are JSON.

const SCRIPT = `
import { DurableObject } from "cloudflare:workers"

class Copier extends DurableObject {
  dump() {
    const { sql, kv } = this.ctx.storage
    const own = "SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB '_*'"
    const schema = sql.exec(own).toArray()
    const cell = (value) => (value instanceof ArrayBuffer ? { text: new TextDecoder().decode(value) } : value)
    const rowsOf = (name) => [...sql.exec("SELECT * FROM " + name).raw()].map((row) => row.map(cell))
    const tables = schema.filter(({ type }) => type === "table").map(({ name }) => [name, rowsOf(name)])
    return { schema: schema.map(({ sql }) => sql), tables: Object.fromEntries(tables), kv: [...kv.list()] }
  }

  restore({ schema, tables, kv: entries }) {
    const { sql, kv } = this.ctx.storage
    const cell = (value) => (value?.text ? new TextEncoder().encode(value.text).buffer : value)
    for (const statement of schema) sql.exec(statement)
    for (const [name, rows] of Object.entries(tables))
      for (const row of rows) sql.exec("INSERT INTO " + name + " VALUES (" + row.map(() => "?") + ")", ...row.map(cell))
    for (const [key, value] of entries) kv.put(key, value)
  }
}
export class Records extends Copier {}
export class Relay extends Copier {}

export default {
  async fetch(request, env) {
    const objects = await request.json()
    for (const object of objects) {
      const stub = env[object.binding].getByName(object.name)
      if (object.schema) await stub.restore(object)
      else Object.assign(object, await stub.dump())
    }
    return Response.json(objects)
  },
}
`

async function callCopier(storage, objects) {
  const script = join(scratchFolder(), "copier.js")
  writeFileSync(script, SCRIPT)
  const worker = await startBareWorker({}, { script, storage })
  try {
    const response = await fetch(worker.url, { method: "POST", body: JSON.stringify(objects) })
    if (!response.ok) throw new Error(await response.text())
    return await response.json()
  } finally {
    await worker.stop()
  }
}

export function dumpStorage(storage) {
  return callCopier(
    storage,
    ["RECORDS", "RELAY"].map((binding) => ({ binding, name: "main" })),
  )
}

/** Gives a folder of storage for `startBareWorker`. */
export async function restoreStorage(objects) {
  const storage = scratchFolder()
  await callCopier(storage, objects)
  return storage
}
