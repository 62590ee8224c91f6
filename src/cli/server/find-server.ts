import { KEY_VARIABLE } from "../../clients/connection.js"
import type { Config } from "../../config/config.js"
import { configError } from "../../config/errors.js"
import { configPath, inspectConfig } from "../../server/home.js"
import { readServerRecord, recordOf, type ServerRecord } from "../../server/server-record.js"
import { notice } from "../../server/terminal.js"
import { ServerClient } from "./server-client.js"

/** The flags by which a command is told where the server is. */
export interface ServerFlags {
  url?: string
  config?: string
}

function checkUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.search)
    throw configError("--url", "", "must start with http:// or https://, and hold no password or query")
  return url.origin + url.pathname.replace(/(\/v1)?\/*$/, "")
}

/** Which of the configuration's keys suits best: one that may use every model, or an admin's. */
type KeyUse = "models" | "admin"

function clientOf({ url, keys }: ServerRecord, use: KeyUse): ServerClient {
  const any = keys.map(({ key_env }) => key_env)
  const best = keys
    .filter(({ admin, models }) => (use === "admin" ? admin : !models))
    .map(({ key_env }) => key_env)
  // DRAGOMAN_API_KEY is often an everyday key, which the admin routes would refuse.
  const preferred = use === "admin" ? [...best, KEY_VARIABLE] : [KEY_VARIABLE, ...best]
  const secrets = [...preferred, ...any].map((variable) => process.env[variable]?.trim())
  return new ServerClient(url, secrets.find(Boolean))
}

/**
 * A client for `--url`, or else for the configuration's server. Only the latter comes with `loadConfig`, which throws
 * if the file is broken. A running server is found even then.
 */
export async function findServer(
  { url, config: file }: ServerFlags,
  use: KeyUse,
): Promise<{ server: ServerClient; loadConfig?: () => Promise<Config> }> {
  // The configuration's keys are for its own server, and never go to another address.
  if (url !== undefined) return { server: clientOf({ url: checkUrl(url), keys: [] }, use) }
  const loadConfig = async (): Promise<Config> => (await inspectConfig(file)).config
  const record = await readServerRecord(configPath(file))
  const recorded = record && clientOf(record, use)
  if (!recorded || !(await recorded.isUp()))
    return { server: clientOf(recordOf(await loadConfig()), use), loadConfig }
  await loadConfig().catch((error: Error) =>
    notice(`The server keeps its old configuration. ${error.message}`),
  )
  return { server: recorded, loadConfig }
}
