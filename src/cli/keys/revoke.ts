import * as z from "zod"
import { revokeKey } from "../../http/key-admin.js"
import { say } from "../../server/terminal.js"
import type { ServerFlags } from "../server/find-server.js"
import { askServerOrStore } from "../server/server-or-store.js"

export async function revoke(name: string, flags: ServerFlags): Promise<void> {
  const body = { name }
  await askServerOrStore(flags, {
    toServer: (server) => server.json("/admin/keys/revoke", z.object({ name: z.string() }), { body }),
    toStore: (store, config) => revokeKey(store, config, body),
  })
  say(`Revoked the key ${name}.`)
}
