import { mkdir, readdir, rm, stat } from "node:fs/promises"
import { basename, dirname, join } from "node:path"
import { SetupError } from "../config/errors.js"
import type { Environment } from "../config/provider.js"
import { digest } from "./digest.js"
import { download, sizeOf } from "./download.js"
import { copiesOf, locateInCopies } from "./external/index.js"
import { locateInOllama } from "./external/ollama.js"
import { checkGguf, checkIsModel, findGguf, ggufModels } from "./gguf-files.js"
import { Hub, type HubFile, type HubOptions } from "./hub.js"
import { DESCRIPTION_FILES, importModel, readRecipe } from "./import/index.js"
import type { Recipe } from "./import/recipe.js"
import { isWeightsFile } from "./import/safetensors.js"
import { STAGING } from "./inventory.js"
import { type LockOptions, withFolderLock } from "./lock.js"
import { manifestPath, storedPath, writeManifest } from "./manifest.js"
import { type HubSource, type Source, sourceText } from "./source.js"

/** Starts showing one job's progress, in bytes. */
export type Progress = (label: string) => (done: number, total: number) => void

/** The GGUF files of a source. A folder may hold several models. */
export interface ModelFiles {
  path: string
  others?: Map<string, string>
  /** Ollama keeps a vision projector under the same name as its model. */
  projector?: string
}

/** Turns any source into a GGUF file on disk, downloading or importing it the first time. */
export class ModelStore {
  constructor(
    readonly root: string,
    private readonly env: Environment,
    private readonly progress: Progress,
    private readonly options: HubOptions & LockOptions,
  ) {}

  /** A hub's file, if it is in the store or in another program's folder already. */
  async locate(source: HubSource): Promise<string | undefined> {
    const stored = await storedPath(manifestPath(join(this.root, source.repo), source.tag))
    return stored ?? locateInCopies(source, this.env)
  }

  /** As `obtain`, where only a model will do, and no projector. */
  async obtainModel(source: Source): Promise<ModelFiles> {
    const files = await this.obtain(source)
    await checkIsModel(files.path)
    return files
  }

  async obtain(source: Source): Promise<ModelFiles> {
    if (source.kind === "ollama") return locateInOllama(source.name, this.env)
    if (source.kind === "hub") {
      const folder = join(this.root, source.repo)
      const fetch = (manifest: string): Promise<string> => this.#fromHub(source, manifest)
      return {
        path: (await this.locate(source)) ?? (await this.#once(manifestPath(folder, source.tag), fetch)),
      }
    }
    const found = await stat(source.path).catch(() => {
      throw new SetupError(
        `${source.path} does not exist. A model on Hugging Face is written hf:owner/repository.`,
      )
    })
    if (found.isDirectory()) return this.#fromFolder(source.path)
    await checkGguf(source.path)
    return { path: source.path }
  }

  /** Of several processes that want one model, the first makes it, and the others then find it whole. */
  #once(manifest: string, make: (manifest: string) => Promise<string>): Promise<string> {
    return withFolderLock(
      dirname(manifest),
      this.options,
      async () => (await storedPath(manifest)) ?? make(manifest),
    )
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
    const importAnew = async (): Promise<string> => {
      const recipe = await readRecipe(folder)
      // The folder has changed, so any earlier import of it is out of date.
      await rm(importFolder, { recursive: true, force: true })
      return this.#import(folder, recipe, join(importFolder, basename(folder)), manifest, folder)
    }
    return { path: (await storedPath(manifest)) ?? (await this.#once(manifest, importAnew)) }
  }

  async #fromHub(source: HubSource, manifest: string): Promise<string> {
    const { repo, tag } = source
    const hub = new Hub(this.env, this.options)
    const files = await hub.list(repo)
    const models = ggufModels(files.map(({ path }) => path))
    // A projector or a draft is not listed among the models, so it is found only by its full file name.
    const named = files.find(
      ({ path }) => basename(path) === tag && ![...models.values()].flat().includes(path),
    )
    if (models.size === 0 && !named) return this.#importFromHub(hub, source, files, manifest)
    const shards = named ? [named.path] : findGguf(models, tag)
    if (!shards) {
      throw new SetupError(
        `${repo} has no ${tag ?? "usual"} quantisation. Name one as hf:${repo}:TAG, from: ${[...models.keys()].join(", ")}`,
      )
    }
    const target = (path: string): string => join(dirname(manifest), basename(path))
    const wanted = shards.flatMap((shard) => files.filter(({ path }) => path === shard))
    await this.#downloadAll(hub, repo, wanted, target, `Downloading ${sourceText(source)}`)
    const paths = shards.map(target)
    await checkGguf(paths[0] as string)
    await writeManifest(manifest, sourceText(source), paths)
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
    const descriptions = files.filter(({ path }) => DESCRIPTION_FILES.includes(path))
    const stem = join(this.root, repo, basename(repo))
    const copy = await this.#copyHolding(repo, [...descriptions, ...weights])
    if (copy) return this.#import(copy, await readRecipe(copy), stem, manifest, sourceText(source))
    const staging = join(this.root, repo, STAGING)
    const target = (path: string): string => join(staging, path)
    await this.#downloadAll(hub, repo, descriptions, target)
    const recipe = await readRecipe(staging)
    await this.#downloadAll(hub, repo, weights, target, `Downloading ${sourceText(source)}`)
    const path = await this.#import(staging, recipe, stem, manifest, sourceText(source))
    await rm(staging, { recursive: true })
    return path
  }

  /** The folder of another program that has all of these files. */
  async #copyHolding(repo: string, files: HubFile[]): Promise<string | undefined> {
    for (const { folder } of await copiesOf(repo, this.env)) {
      const sizes = await Promise.all(files.map(({ path }) => sizeOf(join(folder, path))))
      if (files.every(({ size }, at) => size === sizes[at])) return folder
    }
    return undefined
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
    await writeManifest(manifest, source, [path])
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
