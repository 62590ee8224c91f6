import * as z from "zod"
import { configError } from "../config/errors.js"
import { addKey, listKeys, revokeKey } from "../http/key-admin.js"
import { type KeyList, keyListSchema } from "../http/key-list.js"
import { formatDollars } from "../price.js"
import { notice, say } from "../server/terminal.js"
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../storage/usage.js"
import type { ServerFlags } from "./server/find-server.js"
import { askServerOrStore } from "./server/server-or-store.js"
import { printTable } from "./table.js"

interface AddFlags extends ServerFlags {
  admin?: boolean
  models?: string
  requestsPerMinute?: string
  tokensPerDay?: string
  dollarsPerMonth?: string
  expires?: string
}

const UNIT_MS = { s: 1000, m: MINUTE_MS, h: HOUR_MS, d: DAY_MS }

function numberOf(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined
  const digits = text.replaceAll("_", "")
  if (!/^\d*\.?\d+$/.test(digits)) throw configError(flag, "", `must be a number, and is "${text}"`)
  return Number(digits)
}

/** A duration such as `30d` counts from now. Anything else is left for the server to read as a date. */
function expiryOf(text: string | undefined): string | undefined {
  const [, count, unit] = /^(\d{1,6})([smhd])$/.exec(text ?? "") ?? []
  if (!unit) return text
  return new Date(Date.now() + Number(count) * UNIT_MS[unit as keyof typeof UNIT_MS]).toISOString()
}

export async function add(name: string, flags: AddFlags): Promise<void> {
  const body = {
    name,
    admin: flags.admin,
    models: flags.models?.split(","),
    requests_per_minute: numberOf("--requests-per-minute", flags.requestsPerMinute),
    tokens_per_day: numberOf("--tokens-per-day", flags.tokensPerDay),
    dollars_per_month: numberOf("--dollars-per-month", flags.dollarsPerMonth),
    expires_at: expiryOf(flags.expires),
  }
  const { key } = await askServerOrStore(flags, {
    toServer: (server) => server.json("/admin/keys", z.object({ key: z.string() }), { body }),
    toStore: (store, config) => addKey(store, config, body),
  })
  notice(`Added the key ${name}. Copy it now, because it cannot be shown again.`)
  console.log(key)
}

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

export async function revoke(name: string, flags: ServerFlags): Promise<void> {
  const body = { name }
  await askServerOrStore(flags, {
    toServer: (server) => server.json("/admin/keys/revoke", z.object({ name: z.string() }), { body }),
    toStore: (store, config) => revokeKey(store, config, body),
  })
  say(`Revoked the key ${name}.`)
}
