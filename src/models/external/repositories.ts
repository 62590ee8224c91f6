import { readdir, readFile } from "node:fs/promises"
import { homedir } from "node:os"
import { join } from "node:path"
import type { Environment } from "../../config/environment.js"
import { hubCacheFolder } from "./hub-home.js"

/** Another program's copy of a Hugging Face repository. It holds only the files that were asked for. */
export interface RepositoryCopy {
  /** The program, for messages. */
  owner: string
  repo: string
  folder: string
}

async function namesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(() => [])).sort()
}

/** Each file is in the snapshot of the commit at which it was fetched. The one of `main` comes first. */
async function inHubCache(env: Environment): Promise<RepositoryCopy[]> {
  const root = hubCacheFolder(env)
  const copies: RepositoryCopy[] = []
  for (const name of await namesIn(root)) {
    const [, organisation, model] = /^models--(.+?)--(.+)$/.exec(name) ?? []
    if (!model) continue
    const main = (await readFile(join(root, name, "refs/main"), "utf8").catch(() => "")).trim()
    const snapshots = join(root, name, "snapshots")
    for (const commit of (await namesIn(snapshots)).sort((a, b) => Number(b === main) - Number(a === main)))
      copies.push({
        owner: "Hugging Face",
        repo: `${organisation}/${model}`,
        folder: join(snapshots, commit),
      })
  }
  return copies
}

async function inLmStudio(): Promise<RepositoryCopy[]> {
  const root = join(homedir(), ".lmstudio/models")
  const copies: RepositoryCopy[] = []
  for (const publisher of await namesIn(root))
    for (const model of await namesIn(join(root, publisher)))
      copies.push({ owner: "LM Studio", repo: `${publisher}/${model}`, folder: join(root, publisher, model) })
  return copies
}

export async function repositoryCopies(env: Environment): Promise<RepositoryCopy[]> {
  return [...(await inHubCache(env)), ...(await inLmStudio())]
}
