import { existsSync, realpathSync } from "node:fs"
import { readFile } from "node:fs/promises"
import { dirname, join, resolve } from "node:path"
import { messageOf } from "../../adapters/internal/errors.js"
import type { CloudHost } from "../config/clouds.js"
import { type Config, parseConfig } from "../config/config.js"
import type { UnsetVariables } from "../config/environment.js"
import { configError } from "../config/errors.js"
import { applyFlags } from "../config/flags.js"
import { homeFolder } from "../home-folder.js"
import { notice } from "./terminal.js"

export const folders = {
  models: (): string => join(homeFolder(), "models"),
  cache: (): string => join(homeFolder(), "cache"),
  clients: (): string => join(homeFolder(), "clients"),
  servers: (): string => join(homeFolder(), "servers"),
}

export function configPath(file: string | undefined): string {
  return resolve(file ?? join(homeFolder(), "dragoman.toml"))
}

export const envFilePath = (): string => join(homeFolder(), ".env")
export const serverLogPath = (): string => join(homeFolder(), "server.log")

export function decodeText(bytes: Uint8Array, origin: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes)
  } catch {
    throw configError(origin, "", "is not UTF-8 text; save it as UTF-8")
  }
}

/** Tells the user that a `dragoman.toml` in the working directory is not read. */
export function noteUnreadConfig(): void {
  const [here, used] = [resolve("dragoman.toml"), configPath(undefined)]
  if (!existsSync(here) || (existsSync(used) && realpathSync.native(here) === realpathSync.native(used)))
    return
  notice("The dragoman.toml in this folder is not read. To use it, add: --config dragoman.toml")
}

export const nodeCloudHost: CloudHost = {
  readFile: (path) => readFile(path, "utf8"),
  awsKeys: async (...args) => (await import("../providers/clouds/aws-sdk.js")).awsKeys(...args),
}

/** Never reads from the working directory: a cloned repository must not be able to pair the user's key with its own address. */
export async function readConfig(
  file: string | undefined,
  env = process.env,
  unset?: UnsetVariables,
): Promise<{ config: Config; folder: string }> {
  const path = configPath(file)
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
    if (file === undefined && error.code === "ENOENT") return Buffer.alloc(0)
    throw configError(path, "", error.code === "ENOENT" ? "no such file" : messageOf(error))
  })
  const config = parseConfig(decodeText(bytes, path), path, env, false, unset)
  config.cloudHost = nodeCloudHost
  return { config, folder: dirname(path) }
}

/**
 * For commands that can do without the secrets. One that is not set gets its variable's name as its value,
 * and that name is in `unset`. `DRAGOMAN_HOST` and `DRAGOMAN_PORT` are applied, as the server would apply them.
 */
export async function inspectConfig(
  file: string | undefined,
  env = process.env,
): Promise<{ config: Config; folder: string; unset: ReadonlySet<string> }> {
  const unset = new Set<string>()
  const { config, folder } = await readConfig(file, env, unset)
  applyFlags(config, {}, env)
  return { config, folder, unset }
}
