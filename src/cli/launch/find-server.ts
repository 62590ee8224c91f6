import { type Connection, KEY_VARIABLE } from "../../clients/connection.js"
import type { Config } from "../../config/config.js"
import { configError } from "../../config/errors.js"
import { applyFlags, nameOfSource } from "../../config/flags.js"
import { DEFAULT_MODEL } from "../../engine/defaults.js"
import { urlAt } from "../../http/origin-policy.js"
import { inspectConfig } from "../../server/home.js"
import { ServerClient } from "./ask-server.js"

export interface LaunchFlags {
  url?: string
  model?: string
  config?: string
  print?: boolean
}

/** A server that is running, or else what is known of the one that could be started. */
export type Found = { key?: string } & (
  | { running: true; server: ServerClient; model?: string }
  | { running: false; expected: Connection; model?: string; serveFlags: string[] }
)

const SOURCE = /^hf:|\.gguf$/i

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

export async function findServer({ url, model: asked, config: file }: LaunchFlags): Promise<Found> {
  const given = process.env[KEY_VARIABLE]?.trim() || undefined
  // The configuration's keys are for its own server, and never go to another address.
  if (url !== undefined)
    return { running: true, server: new ServerClient(checkUrl(url), given), key: given, model: asked }
  const { config, unset } = await inspectConfig(file)
  const source = asked !== undefined && SOURCE.test(asked) && !config.models.has(asked) ? asked : undefined
  applyFlags(config, { model: source }, process.env)
  const model = source === undefined ? asked : nameOfSource(source)
  const needsKey = config.keys.length > 0
  const usable = config.keys.filter(({ secret }) => !unset.has(secret))
  const own = (usable.find(({ models }) => !models) ?? usable[0])?.secret
  const key = needsKey ? (given ?? own) : given
  const server = new ServerClient(addressOf(config), key)
  // A running server would answer to a source's name by its wildcard, with another model.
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
