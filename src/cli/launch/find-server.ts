import { type Connection, KEY_VARIABLE } from "../../clients/connection.js"
import type { Config } from "../../config/config.js"
import { configError } from "../../config/errors.js"
import { applyFlags, nameOfSource } from "../../config/flags.js"
import { DEFAULT_MODEL } from "../../engine/defaults.js"
import { urlAt } from "../../http/origin-policy.js"
import { inspectConfig } from "../../server/home.js"
import { ServerClient } from "./server-client.js"

export interface LaunchFlags {
  url?: string
  model?: string
  config?: string
  print?: boolean
}

/** A running server, or what the configuration says about the server that could be started. */
export type ServerLookup = { key?: string } & (
  | { running: true; server: ServerClient; model?: string }
  | { running: false; expected: Connection; model?: string; serveFlags: string[] }
)

const MODEL_SOURCE = /^hf:|\.gguf$/i

function checkUrl(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.search)
    throw configError("--url", "", "must start with http:// or https://, and hold no password or query")
  return url.origin + url.pathname.replace(/(\/v1)?\/*$/, "")
}

function addressOf({ server: { host, port } }: Config): string {
  const reachable = { "0.0.0.0": "127.0.0.1", "::": "::1" }[host] ?? host
  return urlAt(reachable, port)
}

function expectedModel({ server, models, providers }: Config): string {
  const [provider] = providers.keys()
  const [first = provider ? `${provider}/MODEL` : nameOfSource(DEFAULT_MODEL.source)] = models.keys()
  return server.default_model ?? first
}

export async function findServer({
  url,
  model: requested,
  config: file,
}: LaunchFlags): Promise<ServerLookup> {
  const envKey = process.env[KEY_VARIABLE]?.trim() || undefined
  // The configuration's keys are for its own server, and never go to another address.
  if (url !== undefined)
    return { running: true, server: new ServerClient(checkUrl(url), envKey), key: envKey, model: requested }
  const { config, unset } = await inspectConfig(file)
  const source =
    requested !== undefined && MODEL_SOURCE.test(requested) && !config.models.has(requested)
      ? requested
      : undefined
  applyFlags(config, { model: source }, process.env)
  const model = source === undefined ? requested : nameOfSource(source)
  const needsKey = config.keys.length > 0
  const usable = config.keys.filter(({ secret }) => !unset.has(secret))
  const configKey = (usable.find(({ models }) => !models) ?? usable[0])?.secret
  const key = needsKey ? (envKey ?? configKey) : envKey
  const server = new ServerClient(addressOf(config), key)
  // A model source always gets a new server. A running one might match the name to a `*` alias, and so
  // answer with a different model.
  if (source === undefined && (await server.isUp())) return { running: true, server, key, model }
  const name = model ?? expectedModel(config)
  return {
    running: false,
    key,
    model,
    expected: { url: server.url, model: name, contextSize: config.models.get(name)?.context, needsKey },
    serveFlags: [...(file ? ["--config", file] : []), ...(source ? ["--model", source] : [])],
  }
}
