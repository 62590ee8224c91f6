import { join } from "node:path"
import type { Config } from "../config/config.js"
import { configError } from "../config/errors.js"
import { readSecret } from "../config/provider.js"
import { homeFolder } from "../home-folder.js"
import { isOpenToAll } from "../http/origin-policy.js"
import { FileStore, type StorePaths } from "../storage/files/file-store.js"
import { KeyFile } from "../storage/files/key-file.js"
import type { ServerStore } from "../storage/store.js"
import { folders } from "./home.js"

function storePaths(): StorePaths {
  return { responses: folders.responses(), usage: folders.usage(), keys: join(homeFolder(), "keys.json") }
}

/** Whether a server would face the network with no key. One with a database may get its first through another replica. */
export async function lacksKey(config: Config): Promise<boolean> {
  return isOpenToAll(config) && !config.storage && (await new KeyFile(storePaths().keys).list()).length === 0
}

export function storeLocation({ storage }: Config): string {
  return storage ? "the database" : `the files in ${homeFolder()}`
}

/** The address may hold a password, so no message quotes it. */
function databaseUrl(variable: string, origin: string): string {
  const url = readSecret(variable, process.env, origin, "storage.url_env")
  // An @ after a / or a ? ends a password which holds one of those. Half of it would be taken for the host.
  if (/^postgres(ql)?:\/\/[^/?]*([/?][^@]*)?$/.test(url)) return url
  const form = "postgres://USER:PASSWORD@HOST/DATABASE, with any / or ? in the password written as %2F or %3F"
  throw configError(origin, "storage.url_env", `${variable} must hold a URL of the form ${form}`)
}

/** PostgreSQL with `[storage]`, and otherwise files. Only the first loads the database's client. */
export async function openStore(
  { storage, origin }: Config,
  warn: (message: string) => void,
): Promise<ServerStore> {
  const paths = storePaths()
  if (!storage) return new FileStore(paths, warn)
  const url = databaseUrl(storage.url_env, origin)
  const { PostgresStore } = await import("../storage/postgres/postgres-store.js")
  return new PostgresStore(url, paths, warn).open()
}
