import { readdir, rm } from "node:fs/promises"
import { dirname, join, sep } from "node:path"
import { totalSize } from "./download.js"
import { ggufModels, tagOf } from "./gguf-files.js"
import { isManifest, type Manifest, readManifest } from "./manifest.js"

/** Where a repository's weights wait to be imported. */
export const STAGING = "safetensors"
const PART = /\.\w+\.part$/

export interface StoredModel extends Manifest {
  folder: string
  /** Absent for an unfinished download. */
  manifest?: string
  bytes: number
}

/** The downloads in a repository's folder that no manifest names yet. `files` are relative to it. */
function unfinished(repo: string, files: string[]): { source: string; files: string[] }[] {
  const models = ggufModels(files.map((file) => file.replace(PART, "")))
  const downloads = [...models].map(([name, shards]) => ({
    source: `hf:${repo}:${tagOf(name, models)}`,
    files: files.filter((file) => shards.includes(file.replace(PART, ""))),
  }))
  const staged = files.filter((file) => file.startsWith(STAGING + sep))
  return staged.length > 0 ? [...downloads, { source: `hf:${repo}`, files: staged }] : downloads
}

/** Every model in the store, with those that are incomplete. Each folder is `OWNER/REPOSITORY`. */
export async function listStored(root: string): Promise<StoredModel[]> {
  const names = (await readdir(root, { recursive: true }).catch(() => [])).sort()
  const models: StoredModel[] = []
  for (const manifest of names.filter(isManifest).map((name) => join(root, name))) {
    const read = await readManifest(manifest)
    if (read)
      models.push({ ...read, manifest, folder: dirname(manifest), bytes: await totalSize(read.paths) })
  }
  const named = new Set(models.flatMap(({ paths }) => paths))
  const loose = names.filter((name) => !named.has(join(root, name).replace(PART, "")))
  for (const repo of names.filter((name) => name.split(sep).length === 2 && !name.startsWith("_imported"))) {
    const files = loose
      .filter((name) => name.startsWith(repo + sep))
      .map((name) => name.slice(repo.length + 1))
    const folder = join(root, repo)
    for (const { source, files: parts } of unfinished(repo.replace(sep, "/"), files)) {
      const paths = parts.map((file) => join(folder, file))
      models.push({ source, folder, paths, bytes: await totalSize(paths), whole: false })
    }
  }
  return models
}

/** Removes a model, but no file that another of its names still uses. */
export async function removeStored(root: string, model: StoredModel): Promise<void> {
  const others = (await listStored(root)).filter(
    ({ folder, source }) => folder === model.folder && source !== model.source,
  )
  if (others.length === 0) return rm(model.folder, { recursive: true, force: true })
  if (model.manifest) await rm(model.manifest)
  for (const path of model.paths)
    if (!others.some(({ paths }) => paths.includes(path))) await rm(path, { recursive: true, force: true })
}
