import { messageOf } from "../../../adapters/internal/errors.js"
import { SetupError } from "../../config/errors.js"
import type { LocalModelConfig } from "../../config/schema.js"
import type { ModelFiles } from "../../models/manifest.js"
import { parseSource } from "../../models/source.js"
import type { ModelStore, SourceFiles } from "../../models/store.js"

/** The keys that name a file which is loaded beside the model's own. */
type CompanionKey = "mmproj" | "draft"

type Sources = Partial<Pick<LocalModelConfig, "gguf" | CompanionKey>>

export interface ObtainedFiles extends SourceFiles {
  draftPath?: string
}

export class CompanionError extends SetupError {
  constructor(
    readonly key: CompanionKey,
    cause: unknown,
  ) {
    super(messageOf(cause))
  }
}

/** Whether any file of a model is still only on the hub. A malformed source is left for `obtainFiles` to report. */
export async function needsDownload(store: ModelStore, { gguf, mmproj, draft }: Sources): Promise<boolean> {
  const isOnlyOnHub = async (text: string): Promise<boolean> => {
    const source = parseSource(text, ".")
    return source.kind === "hub" && !(await store.locate(source))
  }
  const sources = [gguf, mmproj, draft].filter((text) => typeof text === "string")
  return (await Promise.all(sources.map((text) => isOnlyOnHub(text).catch(() => false)))).includes(true)
}

/** Downloads or imports a model's files if need be. A relative path starts from `base`. */
export async function obtainFiles(
  store: ModelStore,
  sources: Sources & { gguf: string },
  base: string,
): Promise<ObtainedFiles> {
  async function obtainCompanion(key: CompanionKey): Promise<ModelFiles | undefined> {
    const source = sources[key]
    if (typeof source !== "string") return undefined
    try {
      return await store.obtain(parseSource(source, base))
    } catch (error) {
      throw new CompanionError(key, error)
    }
  }
  const files = await store.obtainModel(parseSource(sources.gguf, base))
  const named = await obtainCompanion("mmproj")
  const found = sources.mmproj === false ? undefined : files.projector
  const projector = named ? (named.projector ?? named.path) : found
  return { ...files, projector, draftPath: (await obtainCompanion("draft"))?.path }
}
