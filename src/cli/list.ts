import { listExternal } from "../models/external/index.js"
import { listStored } from "../models/inventory.js"
import { folders } from "../server/home.js"
import { say, size } from "../server/terminal.js"

export interface ModelOnDisk {
  source: string
  /** The file to load, if it is there. */
  path?: string
  projector?: string
  bytes: number
  /** Ollama can run it, and the engine cannot. */
  needsOllama?: boolean
  /** Absent for a model that is in the store and ready. */
  note?: string
}

export async function listModels(): Promise<ModelOnDisk[]> {
  const stored = (await listStored(folders.models())).map(
    ({ source, paths: [path], projector, bytes, whole }, at, all) => {
      if (!whole) return { source, bytes, note: "incomplete; pull it again" }
      const first = all.slice(0, at).find((other) => other.whole && other.paths[0] === path)
      return {
        source,
        path,
        projector: projector ?? undefined,
        bytes,
        note: first && `the same file as ${first.source}`,
      }
    },
  )
  const external = (await listExternal(process.env)).map(({ owner, problem, ...model }) => ({
    ...model,
    note: problem ?? `in ${owner}'s folder`,
  }))
  return [...stored, ...external]
}

export function sayModel({ source, bytes, note }: ModelOnDisk): void {
  say(`${(bytes > 0 ? size(bytes) : "").padStart(8)}  ${source}${note ? `  (${note})` : ""}`)
}

export async function list(): Promise<void> {
  const models = await listModels()
  if (models.length === 0)
    say("No model has been downloaded. Get one with: dragoman pull hf:OWNER/REPOSITORY:Q4_K_M")
  for (const model of models) sayModel(model)
}
