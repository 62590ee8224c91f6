import type { Config } from "../config/config.js"
import { requireSecret } from "../config/environment.js"
import { configError } from "../config/errors.js"
import { homeFolder } from "../home-folder.js"
import { isOpenToAll } from "../http/origin-policy.js"
import type { ServerStore } from "../storage/store.js"

/** Whether a server would face the network with no key. One with a database may get its first through another replica. */
export async function lacksKey(config: Config): Promise<boolean> {
  if (!isOpenToAll(config) || config.storage) return false
  const { hasStoredKey } = await import("../storage/files/file-store.js")
  return !(await hasStoredKey(homeFolder()))
}

export function storeLocation({ storage }: Config): string {
  return storage ? "the database" : `the database in ${homeFolder()}`
}

/** The address may hold a password, so no message quotes it. */
function databaseUrl(variable: string, origin: string): string {
  const url = requireSecret({ origin, env: process.env }, variable, "storage.url_env")
  // An @ after a / or a ? ends a password which holds one of those. Half of it would be taken for the host.
  if (/^postgres(ql)?:\/\/[^/?]*([/?][^@]*)?$/.test(url)) return url
  const form = "postgres://USER:PASSWORD@HOST/DATABASE, with any / or ? in the password written as %2F or %3F"
  throw configError(origin, "storage.url_env", `${variable} must hold a URL of the form ${form}`)
}

/** PostgreSQL with `[storage]`, and otherwise a SQLite file. A driver is loaded only when it is opened. */
export async function openStore(
  { storage, origin }: Config,
  warn: (message: string) => void,
): Promise<ServerStore> {
  if (!storage) {
    const { FileStore } = await import("../storage/files/file-store.js")
    return FileStore.open(homeFolder(), warn)
  }
  const url = databaseUrl(storage.url_env, origin)
  const { PostgresStore } = await import("../storage/postgres/postgres-store.js")
  return new PostgresStore(url, homeFolder(), warn).open()
}
