import { existsSync } from "node:fs"
import { copyFile, mkdir, readFile, rm, stat, symlink, writeFile } from "node:fs/promises"
import { homedir } from "node:os"
import { join, resolve } from "node:path"
import { isObject, tryParse } from "../../../adapters/util/json.js"
import type { ClientHome } from "../../clients/assistants/assistant.js"
import { configError } from "../../config/errors.js"

const STRING_OR_COMMENT = /("(?:\\.|[^"\\])*")|\/\/.*|\/\*[\s\S]*?\*\//g

function deepMerge(base: unknown, override: unknown): unknown {
  if (Array.isArray(base) && Array.isArray(override)) return [...base, ...override]
  if (!isObject(base) || !isObject(override)) return override ?? base
  const merged = Object.entries(override).map(([key, value]) => [key, deepMerge(base[key], value)])
  return { ...base, ...Object.fromEntries(merged) }
}

async function readSettings(path: string): Promise<unknown> {
  if (!existsSync(path)) return {}
  const settings = tryParse((await readFile(path, "utf8")).replace(STRING_OR_COMMENT, "$1").trim() || "{}")
  if (isObject(settings)) return settings
  throw configError(path, "", "is not a JSON object")
}

/** Writes the user's settings, with ours merged over them, into the client's home. Links the user's other files. */
export async function prepareClientHome(
  homePath: string,
  { variable, usual, folder, settings, linked }: ClientHome,
): Promise<void> {
  const [userFolder, clientFolder] = [
    resolve(process.env[variable] || join(homedir(), usual), folder),
    join(homePath, folder),
  ]
  const merged = deepMerge(await readSettings(join(userFolder, "settings.json")), settings)
  await mkdir(clientFolder, { recursive: true })
  await writeFile(join(clientFolder, "settings.json"), JSON.stringify(merged, null, 2))
  for (const name of linked) {
    const [target, link] = [join(userFolder, name), join(clientFolder, name)]
    if (!existsSync(target)) continue
    const isFolder = (await stat(target)).isDirectory()
    // Windows lets any user link a folder, as a junction, but only a developer link a file.
    if (process.platform === "win32" && !isFolder) await copyFile(target, link)
    if (existsSync(link)) continue
    // A broken link may be left from before the user's home folder moved.
    await rm(link, { force: true })
    await symlink(target, link, "junction")
  }
}
