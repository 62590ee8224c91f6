import { mkdir, readdir, rm, stat } from "node:fs/promises"
import { basename, dirname, join } from "node:path"
import type { Environment } from "../config/environment.js"
import { SetupError } from "../config/errors.js"
import { digest } from "./digest.js"
import { download, type OpenFile, sizeOf } from "./download.js"
import { copiesOf, locateInCopies } from "./external/index.js"
import { locateInOllama } from "./external/ollama.js"
import { checkGguf, checkIsModel, findGguf, ggufModels } from "./gguf-files.js"
import { Hub, type HubFile, type HubOptions } from "./hub.js"
import { DESCRIPTION_FILES, importModel, readRecipe } from "./import/index.js"
import type { Recipe } from "./import/recipe.js"
import { isWeightsFile } from "./import/safetensors.js"
import { STAGING } from "./inventory.js"
import { type LockOptions, withFolderLock } from "./lock.js"
import { type ModelFiles, manifestPath, storedFiles, writeManifest } from "./manifest.js"
import { chooseProjector, projectorBeside } from "./projector.js"
import { type HubSource, type Source, sourceText } from "./source.js"

/** Starts showing one job's progress, in bytes. */
export type Progress = (label: string) => (done: number, total: number) => void

/** The GGUF files of a source. A folder may hold several models. */
export interface SourceFiles extends ModelFiles {
  others?: Map<string, string>
}

/** Turns any source into a GGUF file on disk, downloading or importing it the first time. */
export class ModelStore {
  constructor(
    readonly root: string,
    private readonly env: Environment,
    private readonly progress: Progress,
    private readonly options: HubOptions & LockOptions,
  ) {}

  /** A hub's files, if they are in the store or in another program's folder already. */
  async locate(source: HubSource): Promise<ModelFiles | undefined> {
    return (await storedFiles(this.#manifestOf(source))) ?? locateInCopies(source, this.env)
  }

  /** As `obtain`, but refuses a file that is a projector and not a model. */
  async obtainModel(source: Source): Promise<SourceFiles> {
    const files = await this.obtain(source)
    await checkIsModel(files.path)
    return files
  }

  async obtain(source: Source): Promise<SourceFiles> {
    if (source.kind === "ollama") return locateInOllama(source.name, this.env)
    if (source.kind === "hub") {
      const fetch = (manifest: string): Promise<ModelFiles> => this.#fromHub(source, manifest)
      return (await this.locate(source)) ?? this.#once(this.#manifestOf(source), fetch)
    }
    const found = await stat(source.path).catch(() => {
      throw new SetupError(
        `${source.path} does not exist. A model on Hugging Face is written hf:owner/repository.`,
      )
    })
    if (found.isDirectory()) return this.#fromFolder(source.path)
    await checkGguf(source.path)
    return { path: source.path, projector: await projectorBeside(source.path) }
  }

  #manifestOf({ repo, tag }: HubSource): string {
    return manifestPath(join(this.root, repo), tag)
  }

  /** Of several processes that want one model, the first makes it, and the others then find it whole. */
  #once(manifest: string, make: (manifest: string) => Promise<ModelFiles>): Promise<ModelFiles> {
    return withFolderLock(
      dirname(manifest),
      this.options,
      async () => (await storedFiles(manifest)) ?? make(manifest),
    )
  }

  async #fromFolder(folder: string): Promise<SourceFiles> {
    const names = await readdir(folder, { recursive: true })
    const models = ggufModels(names.map((name) => join(folder, name)))
    const [path] = findGguf(models, undefined) ?? [...models.values()][0] ?? []
    if (path) {
      const all = new Map([...models].map(([name, [first = ""]]) => [name, first]))
      for (const first of all.values()) await checkGguf(first)
      return { path, projector: await projectorBeside(path), others: all.size > 1 ? all : undefined }
    }
    if (!names.some(isWeightsFile))
      throw new SetupError(`${folder} holds neither a GGUF file nor model.safetensors`)
    const inputs = names.filter((name) => isWeightsFile(name) || DESCRIPTION_FILES.includes(name)).sort()
    const stamps = await Promise.all(
      inputs.map((name) => stat(join(folder, name)).then(({ size, mtimeMs }) => [name, size, mtimeMs])),
    )
    const importFolder = join(this.root, "_imported", digest(folder).slice(0, 12))
    const manifest = manifestPath(importFolder, digest(stamps).slice(0, 12))
    const importAnew = async (): Promise<ModelFiles> => {
      const recipe = await readRecipe(folder)
      // The folder has changed, so any earlier import of it is out of date.
      await rm(importFolder, { recursive: true, force: true })
      return this.#import(folder, recipe, join(importFolder, basename(folder)), manifest, folder)
    }
    return (await storedFiles(manifest)) ?? this.#once(manifest, importAnew)
  }

  async #fromHub(source: HubSource, manifest: string): Promise<ModelFiles> {
    const { repo, tag } = source
    const hub = new Hub(this.env, this.options)
    const files = await hub.list(repo)
    const paths = files.map(({ path }) => path)
    const models = ggufModels(paths)
    // A projector or a draft is not listed among the models, so it is found only by its full file name.
    const named = paths.find((path) => basename(path) === tag && ![...models.values()].flat().includes(path))
    if (models.size === 0 && !named) return this.#importFromHub(hub, source, files, manifest)
    const shards = named ? [named] : findGguf(models, tag)
    if (!shards?.[0]) {
      throw new SetupError(
        `${repo} has no ${tag ?? "usual"} quantisation. Name one as hf:${repo}:TAG, from: ${[...models.keys()].join(", ")}`,
      )
    }
    const target = (path: string): string => join(dirname(manifest), basename(path))
    const filesAt = (wanted: string): HubFile[] => files.filter(({ path }) => path === wanted)
    await this.#downloadAll(hub, repo, shards.flatMap(filesAt), target, `Downloading ${sourceText(source)}`)
    await checkGguf(target(shards[0]))
    const projector = chooseProjector(paths, shards[0])
    if (projector)
      await this.#downloadAll(hub, repo, filesAt(projector), target, "Downloading its vision projector")
    return writeManifest(manifest, sourceText(source), shards.map(target), projector && target(projector))
  }

  async #importFromHub(
    hub: Hub,
    source: HubSource,
    files: readonly HubFile[],
    manifest: string,
  ): Promise<ModelFiles> {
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
    const imported = await this.#import(staging, recipe, stem, manifest, sourceText(source))
    await rm(staging, { recursive: true })
    return imported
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
  ): Promise<ModelFiles> {
    const path = `${stem}-Q8_0.gguf`
    await mkdir(join(stem, ".."), { recursive: true, mode: 0o700 })
    await importModel(folder, recipe, path, this.progress(`Importing ${basename(stem)} as Q8_0`))
    if (!recipe.projector) return writeManifest(manifest, source, [path])
    const projector = join(dirname(path), `mmproj-${basename(path)}`)
    await importModel(folder, recipe.projector, projector, this.progress("Importing its vision projector"))
    return writeManifest(manifest, source, [path], projector)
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
      const openFile: OpenFile = (from) => hub.open(repo, file, from)
      await download(openFile, file, target(file.path), (done) => show?.(before + done, total))
      before += file.size
    }
  }
}
