import { existsSync } from "node:fs"
import { readdir } from "node:fs/promises"
import { basename, join } from "node:path"
import { messageOf } from "../../../adapters/internal/errors.js"
import type { Environment } from "../../config/environment.js"
import { totalSize } from "../download.js"
import { findGguf, ggufModels, hasAllShards, tagOf } from "../gguf-files.js"
import type { ModelFiles } from "../manifest.js"
import { chooseProjector } from "../projector.js"
import type { HubSource } from "../source.js"
import { filesOfOllamaModel, NeedsOllamaError, ollamaModels } from "./ollama.js"
import { type RepositoryCopy, repositoryCopies } from "./repositories.js"

// Models in other programs' folders. They are read where they are, and never changed.

export interface ExternalModel extends Partial<ModelFiles> {
  source: string
  owner: string
  bytes: number
  /** Why it cannot be served. */
  problem?: string
  /** Ollama can run it all the same. */
  needsOllama?: boolean
}

/** A link whose target has been deleted is left out. */
async function filesIn({ folder }: RepositoryCopy): Promise<string[]> {
  const names = await readdir(folder, { recursive: true }).catch(() => [])
  return names.map((name) => join(folder, name)).filter((path) => existsSync(path))
}

function wholeModels(paths: string[]): Map<string, string[]> {
  return new Map([...ggufModels(paths)].filter(([, shards]) => hasAllShards(shards)))
}

export async function copiesOf(repo: string, env: Environment): Promise<RepositoryCopy[]> {
  return (await repositoryCopies(env)).filter((copy) => copy.repo.toLowerCase() === repo.toLowerCase())
}

/** The GGUF files of a hub's source, if another program has downloaded them. */
export async function locateInCopies(
  { repo, tag }: HubSource,
  env: Environment,
): Promise<ModelFiles | undefined> {
  for (const copy of await copiesOf(repo, env)) {
    const paths = await filesIn(copy)
    const named = paths.find((path) => basename(path) === tag && !/-of-\d{5}\./.test(tag))
    // A loose match would take a copy's Q6_K_XL for the Q6_K that the hub has.
    const path = named ?? findGguf(wholeModels(paths), tag, { loosely: false })?.[0]
    if (path) return { path, projector: chooseProjector(paths, path) }
  }
  return undefined
}

async function listOllama(env: Environment): Promise<ExternalModel[]> {
  const rows = (await ollamaModels(env)).map(async (model): Promise<ExternalModel> => {
    const row = { source: `ollama:${model.name}`, owner: "Ollama" }
    try {
      const { path, projector } = await filesOfOllamaModel(model)
      return { ...row, path, projector, bytes: await totalSize([path]) }
    } catch (error) {
      const [problem] = messageOf(error).replace(`${row.source} `, "").split(". ")
      return { ...row, bytes: 0, problem, needsOllama: error instanceof NeedsOllamaError }
    }
  })
  return Promise.all(rows)
}

export async function listExternal(env: Environment): Promise<ExternalModel[]> {
  const rows = await listOllama(env)
  for (const copy of await repositoryCopies(env)) {
    const paths = await filesIn(copy)
    const models = wholeModels(paths)
    for (const [name, shards] of models) {
      const source = `hf:${copy.repo}:${tagOf(name, models)}`
      if (rows.some((row) => row.source === source)) continue
      const [path = ""] = shards
      const projector = chooseProjector(paths, path)
      rows.push({ source, owner: copy.owner, path, projector, bytes: await totalSize(shards) })
    }
  }
  return rows
}
