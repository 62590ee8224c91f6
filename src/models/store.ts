import { mkdir, readdir, rm, stat } from "node:fs/promises"
import { basename, join } from "node:path"
import { SetupError } from "../config/errors.js"
import type { Environment } from "../config/provider.js"
import { digest } from "./digest.js"
import { download } from "./download.js"
import { checkGguf, findGguf, ggufModels } from "./gguf-files.js"
import { Hub, type HubFile } from "./hub.js"
import { DESCRIPTION_FILES, importModel, readRecipe } from "./import/index.js"
import type { Recipe } from "./import/recipe.js"
import { isWeightsFile } from "./import/safetensors.js"
import { manifestPath, readStored, writeStored } from "./manifest.js"
import { type Source, sourceText } from "./source.js"

/** Starts showing one job's progress, in bytes. */
export type Progress = (label: string) => (done: number, total: number) => void

/** The GGUF files of a source. A folder may hold several models. */
export interface ModelFiles {
  path: string
  others?: Map<string, string>
}

type HubSource = Extract<Source, { kind: "hub" }>

/** Turns any source into a GGUF file on disk, downloading or importing it the first time. */
export class ModelStore {
  constructor(
    readonly root: string,
    private readonly env: Environment,
    private readonly progress: Progress,
  ) {}

  async obtain(source: Source): Promise<ModelFiles> {
    if (source.kind === "hub") return { path: await this.#fromHub(source) }
    const found = await stat(source.path).catch(() => {
      throw new SetupError(
        `${source.path} does not exist. A model on Hugging Face is written hf:owner/repository.`,
      )
    })
    if (found.isDirectory()) return this.#fromFolder(source.path)
    await checkGguf(source.path)
    return { path: source.path }
  }

  async #fromFolder(folder: string): Promise<ModelFiles> {
    const names = await readdir(folder, { recursive: true })
    const models = ggufModels(names.map((name) => join(folder, name)))
    const [path] = findGguf(models, undefined) ?? [...models.values()][0] ?? []
    if (path) {
      const all = new Map([...models].map(([name, [first = ""]]) => [name, first]))
      for (const first of all.values()) await checkGguf(first)
      return { path, others: all.size > 1 ? all : undefined }
    }
    if (!names.some(isWeightsFile))
      throw new SetupError(`${folder} holds neither a GGUF file nor model.safetensors`)
    const inputs = names.filter((name) => isWeightsFile(name) || DESCRIPTION_FILES.includes(name)).sort()
    const stamps = await Promise.all(
      inputs.map((name) => stat(join(folder, name)).then(({ size, mtimeMs }) => [name, size, mtimeMs])),
    )
    const importFolder = join(this.root, "_imported", digest(folder).slice(0, 12))
    const manifest = manifestPath(importFolder, digest(stamps).slice(0, 12))
    const [stored] = (await readStored(manifest))?.paths ?? []
    if (stored) return { path: stored }
    const recipe = await readRecipe(folder)
    // The folder has changed, so any earlier import of it is out of date.
    await rm(importFolder, { recursive: true, force: true })
    return {
      path: await this.#import(folder, recipe, join(importFolder, basename(folder)), manifest, folder),
    }
  }

  async #fromHub(source: HubSource): Promise<string> {
    const { repo, tag } = source
    const folder = join(this.root, repo)
    const manifest = manifestPath(folder, tag)
    const [stored] = (await readStored(manifest))?.paths ?? []
    if (stored) return stored
    const hub = new Hub(this.env)
    const files = await hub.list(repo)
    const models = ggufModels(files.map(({ path }) => path))
    if (models.size === 0) return this.#importFromHub(hub, source, files, manifest)
    // A vision projector is not listed among the models, so it is found only by its full file name.
    const projector = files.find(({ path }) => basename(path) === tag && /mmproj/i.test(tag))
    const shards = projector ? [projector.path] : findGguf(models, tag)
    if (!shards) {
      throw new SetupError(
        `${repo} has no ${tag ?? "usual"} quantisation. Name one as hf:${repo}:TAG, from: ${[...models.keys()].join(", ")}`,
      )
    }
    const target = (path: string): string => join(folder, basename(path))
    await this.#downloadAll(
      hub,
      repo,
      files.filter(({ path }) => shards.includes(path)),
      target,
      `Downloading ${sourceText(source)}`,
    )
    const paths = shards.map(target)
    await checkGguf(paths[0] as string)
    await writeStored(manifest, sourceText(source), paths)
    return paths[0] as string
  }

  async #importFromHub(
    hub: Hub,
    source: HubSource,
    files: readonly HubFile[],
    manifest: string,
  ): Promise<string> {
    const { repo, tag = "Q8_0" } = source
    const weights = files.filter(({ path }) => isWeightsFile(path))
    if (weights.length === 0) throw new SetupError(`${repo} holds neither a GGUF file nor model.safetensors`)
    if (tag.toUpperCase() !== "Q8_0")
      throw new SetupError(`${repo} has no GGUF files, so no ${tag}. Leave the tag out to import it as Q8_0.`)
    const staging = join(this.root, repo, "safetensors")
    const target = (path: string): string => join(staging, path)
    await this.#downloadAll(
      hub,
      repo,
      files.filter(({ path }) => DESCRIPTION_FILES.includes(path)),
      target,
    )
    const recipe = await readRecipe(staging)
    await this.#downloadAll(hub, repo, weights, target, `Downloading ${sourceText(source)}`)
    const path = await this.#import(
      staging,
      recipe,
      join(this.root, repo, basename(repo)),
      manifest,
      sourceText(source),
    )
    await rm(staging, { recursive: true })
    return path
  }

  async #import(
    folder: string,
    recipe: Recipe,
    stem: string,
    manifest: string,
    source: string,
  ): Promise<string> {
    const path = `${stem}-Q8_0.gguf`
    await mkdir(join(stem, ".."), { recursive: true, mode: 0o700 })
    await importModel(folder, recipe, path, this.progress(`Importing ${basename(stem)} as Q8_0`))
    await writeStored(manifest, source, [path])
    return path
  }

  async #downloadAll(
    hub: Hub,
    repo: string,
    files: readonly HubFile[],
    target: (path: string) => string,
    label?: string,
  ): Promise<void> {
    const total = files.reduce((sum, { size }) => sum + size, 0)
    const show = label ? this.progress(label) : undefined
    let before = 0
    for (const file of files) {
      await download(hub, repo, file, target(file.path), (done) => show?.(before + done, total))
      before += file.size
    }
  }
}
