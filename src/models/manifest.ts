import { readFile, rename, writeFile } from "node:fs/promises"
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

export const isManifest = (name: string): boolean => name.endsWith(MANIFEST)

export function manifestPath(folder: string, tag = "default"): string {
  return join(folder, tag.toLowerCase() + MANIFEST)
}

/** `whole` is false if a file has been lost or cut short. */
export async function readManifest(
  manifest: string,
): Promise<{ source: string; paths: string[]; whole: boolean } | undefined> {
  const { data } = manifestSchema.safeParse(tryParse(await readFile(manifest, "utf8").catch(() => "")))
  if (!data) return undefined
  const paths = data.files.map(({ name }) => join(dirname(manifest), basename(name)))
  const sizes = await Promise.all(paths.map(sizeOf))
  return { source: data.source, paths, whole: data.files.every(({ size }, at) => size === sizes[at]) }
}

/** The file to load, if the model is whole. */
export async function storedPath(manifest: string): Promise<string | undefined> {
  const model = await readManifest(manifest)
  return model?.whole ? model.paths[0] : undefined
}

export async function writeManifest(
  manifest: string,
  source: string,
  paths: readonly string[],
): Promise<void> {
  const files = await Promise.all(
    paths.map(async (path) => ({ name: basename(path), size: await sizeOf(path) })),
  )
  const partial = `${manifest}.${process.pid}.part`
  await writeFile(partial, JSON.stringify({ version: 1, source, files }, null, 2), { mode: 0o600 })
  await rename(partial, manifest)
}
