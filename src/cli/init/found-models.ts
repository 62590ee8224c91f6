import { ggufModels } from "../../models/gguf-files.js"
import { architectureCount, parseGgufKeys, readStart } from "../../models/gguf-header.js"
import { isHubSource } from "../../models/source.js"
import { listModels, type ModelOnDisk } from "../list.js"

/** A model in the store or in another program's folder, which the engine can load. */
export interface FoundModel {
  /** As `list` shows it. */
  label: string
  source: string
  /** Such as "in Ollama's folder". */
  place: string
  path: string
  fileBytes: number
  sees: boolean
  /** For a mixture of experts: the share of its experts that one token uses. */
  activeExperts?: number
}

export interface FoundModels {
  loadable: FoundModel[]
  /** The sources of the models that only Ollama itself can run. */
  atOllama: string[]
  /** Each with the reason in its `note`. */
  unusable: ModelOnDisk[]
}

/** Nothing for a file that is no language model, such as a draft, a projector or an image generator. */
async function examine(listed: ModelOnDisk, path: string): Promise<FoundModel | undefined> {
  const inOllama = listed.source.startsWith("ollama:")
  if (!inOllama && ggufModels([path]).size === 0) return undefined
  const keys = parseGgufKeys(await readStart(path).catch(() => Buffer.alloc(0)))
  if (architectureCount(keys, "context_length") === 0) return undefined
  const experts = architectureCount(keys, "expert_count")
  return {
    label: listed.source,
    // The folder that a model was imported from may be gone, and one in LM Studio may have spaces in its name.
    source: inOllama || isHubSource(listed.source) ? listed.source : path,
    place: listed.note ?? "downloaded already",
    path,
    fileBytes: listed.bytes,
    sees: listed.projector !== undefined,
    activeExperts: experts > 0 ? architectureCount(keys, "expert_used_count") / experts : undefined,
  }
}

export async function findModels(): Promise<FoundModels> {
  const found: FoundModels = { loadable: [], atOllama: [], unusable: [] }
  for (const listed of await listModels()) {
    if (listed.needsOllama) found.atOllama.push(listed.source)
    else if (!listed.path) found.unusable.push(listed)
    else if (!found.loadable.some(({ path }) => path === listed.path)) {
      const model = await examine(listed, listed.path)
      if (model) found.loadable.push(model)
    }
  }
  return found
}
