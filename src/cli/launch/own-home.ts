import { existsSync } from "node:fs"
import { mkdir, readFile, rm, symlink, writeFile } from "node:fs/promises"
import { homedir } from "node:os"
import { join, resolve } from "node:path"
import { isObject, tryParse } from "../../../adapters/util/json.js"
import type { OwnHome } from "../../clients/assistants.js"
import { configError } from "../../config/errors.js"

const STRING_OR_COMMENT = /("(?:\\.|[^"\\])*")|\/\/.*|\/\*[\s\S]*?\*\//g

function overlay(under: unknown, over: unknown): unknown {
  if (Array.isArray(under) && Array.isArray(over)) return [...under, ...over]
  if (!isObject(under) || !isObject(over)) return over ?? under
  const merged = Object.entries(over).map(([key, value]) => [key, overlay(under[key], value)])
  return { ...under, ...Object.fromEntries(merged) }
}

async function readSettings(path: string): Promise<unknown> {
  if (!existsSync(path)) return {}
  const settings = tryParse((await readFile(path, "utf8")).replace(STRING_OR_COMMENT, "$1").trim() || "{}")
  if (isObject(settings)) return settings
  throw configError(path, "", "is not a JSON object")
}

/** Fills a home folder with a copy of the user's settings under ours, and with links to the rest of theirs. */
export async function furnishHome(
  place: string,
  { variable, folder, settings, shared }: OwnHome,
): Promise<void> {
  const [theirs, ours] = [resolve(process.env[variable] || homedir(), folder), join(place, folder)]
  const merged = overlay(await readSettings(join(theirs, "settings.json")), settings)
  await mkdir(ours, { recursive: true })
  await writeFile(join(ours, "settings.json"), JSON.stringify(merged, null, 2))
  for (const name of shared) {
    const [target, link] = [join(theirs, name), join(ours, name)]
    if (!existsSync(target) || existsSync(link)) continue
    // A link to where the user's home once was may be in the way.
    await rm(link, { force: true })
    await symlink(target, link)
  }
}
