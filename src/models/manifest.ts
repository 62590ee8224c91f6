import { readdir, readFile, rename, rm, writeFile } from "node:fs/promises"
import { basename, dirname, join } from "node:path"
import * as z from "zod"
import { tryParse } from "../../adapters/util/json.js"
import { sizeOf } from "./download.js"

// A model in the store is a manifest beside its files. The manifest is written last, so one that
// exists, and whose files have their sizes, is a whole model that can start without the network.

const MANIFEST = ".model.json"

const manifestSchema = z.object({
  version: z.literal(1),
  source: z.string(),
  /** The first is the one to load. */
  files: z.array(z.object({ name: z.string(), size: z.number() })).min(1),
})

export interface StoredModel {
  source: string
  manifest: string
  paths: string[]
  bytes: number
}

export function manifestPath(folder: string, tag = "default"): string {
  return join(folder, tag.toLowerCase() + MANIFEST)
}

export async function readStored(manifest: string): Promise<StoredModel | undefined> {
  const { data } = manifestSchema.safeParse(tryParse(await readFile(manifest, "utf8").catch(() => "")))
  if (!data) return undefined
  const paths = data.files.map(({ name }) => join(dirname(manifest), basename(name)))
  const sizes = await Promise.all(paths.map(sizeOf))
  if (data.files.some(({ size }, at) => size !== sizes[at])) return undefined
  return { source: data.source, manifest, paths, bytes: data.files.reduce((sum, { size }) => sum + size, 0) }
}

export async function writeStored(manifest: string, source: string, paths: readonly string[]): Promise<void> {
  const files = await Promise.all(
    paths.map(async (path) => ({ name: basename(path), size: await sizeOf(path) })),
  )
  const partial = `${manifest}.${process.pid}.part`
  await writeFile(partial, JSON.stringify({ version: 1, source, files }, null, 2), { mode: 0o600 })
  await rename(partial, manifest)
}

export async function listStored(root: string): Promise<StoredModel[]> {
  const names = (await readdir(root, { recursive: true }).catch(() => [])).filter((name) =>
    name.endsWith(MANIFEST),
  )
  const models = await Promise.all(names.sort().map((name) => readStored(join(root, name))))
  return models.filter((model) => model !== undefined)
}

/** Removes a model, but no file that another of its names still uses. */
export async function removeStored(model: StoredModel): Promise<void> {
  const folder = dirname(model.manifest)
  await rm(model.manifest)
  const others = await listStored(folder)
  if (others.length === 0) return rm(folder, { recursive: true })
  for (const path of model.paths) if (!others.some(({ paths }) => paths.includes(path))) await rm(path)
}
