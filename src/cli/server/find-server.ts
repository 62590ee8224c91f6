import { KEY_VARIABLE } from "../../clients/connection.js"
import type { Config } from "../../config/config.js"
import { configError } from "../../config/errors.js"
import { applyFlags } from "../../config/flags.js"
import { urlAt } from "../../http/origin-policy.js"
import { inspectConfig } from "../../server/home.js"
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

export function addressOf({ server: { host, port } }: Config): string {
  const reachable = { "0.0.0.0": "127.0.0.1", "::": "::1" }[host] ?? host
  return urlAt(reachable, port)
}

/**
 * A client for `--url`, or else for the configuration's address. `use` says which of the configuration's keys
 * suits best: one that may use every model, or an admin's.
 */
export async function findServer(
  { url, config: file }: ServerFlags,
  use: "models" | "admin",
): Promise<{ server: ServerClient; config?: Config }> {
  const envKey = process.env[KEY_VARIABLE]?.trim() || undefined
  // The configuration's keys are for its own server, and never go to another address.
  if (url !== undefined) return { server: new ServerClient(checkUrl(url), envKey) }
  const { config, unset } = await inspectConfig(file)
  applyFlags(config, {}, process.env)
  const usable = config.keys.filter(({ secret }) => !unset.has(secret))
  const best = usable.find(({ admin, models }) => (use === "admin" ? admin : !models))?.secret
  // DRAGOMAN_API_KEY is often an everyday key, which the admin routes would refuse.
  const key = (use === "admin" ? (best ?? envKey) : (envKey ?? best)) ?? usable[0]?.secret
  return { server: new ServerClient(addressOf(config), key), config }
}
