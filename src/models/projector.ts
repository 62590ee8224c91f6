import { readdir } from "node:fs/promises"
import { basename, dirname, join } from "node:path"
import { ggufModels, withoutQuantisation } from "./gguf-files.js"
import { architectureCount, parseGgufKeys, readStart } from "./gguf-header.js"

// A vision projector is a model's image encoder. It is a GGUF file of its own, published beside the model.

const PROJECTOR = /^(?!\.).*mmproj.*\.gguf$/i
/** The best first. F16 loses nothing that shows, and every backend is quick with it. */
const PRECISIONS = [/(?<!b)f16/i, /bf16/i, /q8_0/i, /f32/i]

const isProjector = (path: string): boolean => PROJECTOR.test(basename(path))

function rankOf(path: string): number {
  const rank = PRECISIONS.findIndex((precision) => precision.test(basename(path)))
  return rank < 0 ? PRECISIONS.length : rank
}

/** The projector for a model among a repository's files. One that has the model's name comes before the others. */
export function chooseProjector(paths: readonly string[], model: string): string | undefined {
  const [name] = ggufModels([model]).keys()
  if (name === undefined) return undefined
  const projectors = paths.filter(isProjector).sort((a, b) => rankOf(a) - rankOf(b) || a.localeCompare(b))
  return projectors.find((path) => basename(path).includes(withoutQuantisation(name))) ?? projectors[0]
}

/**
 * The projector in a model's own folder. Such a folder may hold anything, and the wrong projector would have the
 * model describe noise. So all the models there must be quantisations of one, whose width the projector has.
 */
export async function projectorBeside(model: string): Promise<string | undefined> {
  const folder = dirname(model)
  const paths = (await readdir(folder).catch(() => [])).map((name) => join(folder, name))
  const projector = chooseProjector(paths, model)
  if (!projector || new Set([...ggufModels(paths).keys()].map(withoutQuantisation)).size > 1) return undefined
  const width = architectureCount(parseGgufKeys(await readStart(model)), "embedding_length")
  const header = await readStart(projector).catch(() => Buffer.alloc(0))
  return parseGgufKeys(header).get("clip.vision.projection_dim") === width ? projector : undefined
}
