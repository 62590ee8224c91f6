import { type KeyList, keyListSchema, listKeys } from "../../http/key-admin.js"
import { formatDollars } from "../../price.js"
import { say } from "../../server/terminal.js"
import type { ServerFlags } from "../server/find-server.js"
import { askServerOrStore } from "../server/server-or-store.js"
import { printTable } from "../table.js"

const HEADING = ["NAME", "KEY", "STATUS", "THIS MONTH", "TOKENS TODAY", "PER MINUTE", "MODELS", "EXPIRES"]

function outOf(used: number, limit: number | undefined, format: (amount: number) => string): string {
  return limit === undefined ? format(used) : `${format(used)} of ${format(limit)}`
}

function rowOf(key: KeyList["keys"][number]): string[] {
  return [
    key.name,
    key.hint ? `…${key.hint}` : "in the file",
    key.admin ? `${key.status}, admin` : key.status,
    outOf(key.spent.dollars_this_month, key.dollars_per_month, formatDollars),
    outOf(key.spent.tokens_today, key.tokens_per_day, (tokens) => tokens.toLocaleString("en")),
    String(key.requests_per_minute ?? ""),
    key.models?.join(", ") ?? "all",
    key.expires_at?.replace(/T(\d\d:\d\d).*/, " $1 UTC") ?? "",
  ]
}

export async function list(flags: ServerFlags & { json?: boolean }): Promise<void> {
  const listed = await askServerOrStore(flags, {
    toServer: (server) => server.json("/admin/keys", keyListSchema),
    toStore: listKeys,
  })
  if (flags.json) return console.log(JSON.stringify(listed, null, 2))
  if (listed.keys.length === 0) return say("There are no keys. To make one, run: dragoman keys add NAME")
  printTable([HEADING, ...listed.keys.map(rowOf)])
}
