import { readdir, rm, stat } from "node:fs/promises"
import { basename, dirname, join } from "node:path"

export interface CacheSettings {
  /** The cache's root, which holds a folder for each model. */
  folder: string
  maxBytes: number
  maxAgeMs: number
}

/** A saved state. It is used only once its index file, which is written last, exists too. */
export interface StateFile {
  path: string
  bytes: number
  usedMs: number
}

export const EXTENSIONS = { state: ".state", index: ".json", temp: ".tmp" }
/** A temporary file older than this was left by a process that was killed. */
const TEMP_LIFETIME_MS = 10 * 60_000

async function filesIn(folder: string, extension: string): Promise<StateFile[]> {
  const names = await readdir(folder, { recursive: true }).catch(() => [])
  const files = names
    .filter((name) => name.endsWith(extension))
    .map(async (name) => {
      const path = join(folder, name)
      // Another model's process may prune it meanwhile.
      const found = await stat(path).catch(() => undefined)
      return found ? [{ path, bytes: found.size, usedMs: found.mtimeMs }] : []
    })
  return (await Promise.all(files)).flat()
}

/** Every saved state, the most recently used first. */
export async function listStates(folder: string): Promise<StateFile[]> {
  return (await filesIn(folder, EXTENSIONS.state)).sort((a, b) => b.usedMs - a.usedMs)
}

/** The hash tells a model's folders apart: it has one for each version of llama.cpp, GPU and KV type. */
export function folderName(modelPath: string, hash: string): string {
  return `${basename(modelPath).replace(/\.gguf$/i, "")}-${hash.slice(0, 8)}`
}

export function isStateOf({ path }: StateFile, modelPath: string): boolean {
  const folder = basename(dirname(path))
  return folder === folderName(modelPath, folder.slice(-8))
}

/**
 * The index is removed first: it holds the prompt's tokens, and nothing would find it to delete it once its state is
 * gone.
 */
export async function removeState(path: string): Promise<void> {
  for (const file of [path + EXTENSIONS.index, path]) await rm(file, { force: true })
}

/** Removes expired states, the least recently used ones past the size limit, and abandoned temporary files. */
export async function prune({ folder, maxBytes, maxAgeMs }: CacheSettings): Promise<void> {
  const now = Date.now()
  let total = 0
  for (const { path, bytes, usedMs } of await listStates(folder)) {
    if (total + bytes > maxBytes || now - usedMs > maxAgeMs) await removeState(path)
    else total += bytes
  }
  for (const { path, usedMs } of await filesIn(folder, EXTENSIONS.temp)) {
    if (now - usedMs > TEMP_LIFETIME_MS) await rm(path, { force: true })
  }
}
