import { mkdir, readFile, writeFile } from "node:fs/promises"
import { dirname, join } from "node:path"
import * as z from "zod"
import { messageOf } from "../../adapters/internal/errors.js"
import { tryParse } from "../../adapters/util/json.js"
import type { Config } from "../config/config.js"
import { urlAt } from "../http/origin-policy.js"
import { digest } from "../models/digest.js"
import { shellEnvironment } from "./env-file.js"
import { folders } from "./home.js"
import { say } from "./terminal.js"

// A server keeps its configuration when it refuses an edit. So it records how to reach it, and a command such as
// `dragoman stop` finds it even if the file is now broken, or names another port.

const recordSchema = z.object({
  url: z.string(),
  /** The names of the variables that hold its keys, and never their values. */
  keys: z.array(
    z.object({ key_env: z.string(), admin: z.boolean().optional(), models: z.array(z.string()).optional() }),
  ),
})

export type ServerRecord = z.infer<typeof recordSchema>

/** The shell's variables can put a second server of the same configuration at another address. */
function recordPath(configFile: string): string {
  const { DRAGOMAN_HOST, DRAGOMAN_PORT } = shellEnvironment
  return join(folders.servers(), `${digest([configFile, DRAGOMAN_HOST || "", DRAGOMAN_PORT || ""])}.json`)
}

/** The address at which a program on this machine reaches the server. */
export function addressOf({ server: { host, port } }: Config): string {
  const reachable = { "0.0.0.0": "127.0.0.1", "::": "::1" }[host] ?? host
  return urlAt(reachable, port)
}

export function recordOf(config: Config): ServerRecord {
  const keys = config.keys.map(({ key_env, admin, models }) => ({ key_env, admin, models }))
  return { url: addressOf(config), keys }
}

export async function writeServerRecord(config: Config): Promise<void> {
  const path = recordPath(config.origin)
  try {
    await mkdir(dirname(path), { recursive: true })
    await writeFile(path, JSON.stringify(recordOf(config)))
  } catch (error) {
    say(`The server's address could not be recorded: ${messageOf(error)}`)
  }
}

/** The record of the last server that read this file. That server may have ended since. */
export async function readServerRecord(configFile: string): Promise<ServerRecord | undefined> {
  const text = await readFile(recordPath(configFile), "utf8").catch(() => "")
  return recordSchema.safeParse(tryParse(text)).data
}
