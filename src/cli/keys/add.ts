import * as z from "zod"
import { configError } from "../../config/errors.js"
import { addKey } from "../../http/key-admin.js"
import { notice } from "../../server/terminal.js"
import { DAY_MS } from "../../storage/usage.js"
import type { ServerFlags } from "../server/find-server.js"
import { askServerOrStore } from "../server/server-or-store.js"

interface AddFlags extends ServerFlags {
  admin?: boolean
  models?: string
  requestsPerMinute?: string
  tokensPerDay?: string
  dollarsPerMonth?: string
  expires?: string
}

const UNIT_MS = { s: 1000, m: 60_000, h: 3_600_000, d: DAY_MS }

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
