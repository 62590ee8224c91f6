import { open } from "node:fs/promises"
import { basename } from "node:path"
import { SetupError } from "../config/errors.js"

const SHARD = /-\d{5}-of-\d{5}(?=\.gguf$)/i
/** Tried in this order when the source names no quantisation. */
const DEFAULT_QUANTISATIONS = ["Q4_K_M", "Q8_0"]

/** The models among some paths, by name, each with its shards in order. Vision projectors are left out. */
export function ggufModels(paths: readonly string[]): Map<string, string[]> {
  const models = new Map<string, string[]>()
  for (const path of paths.toSorted()) {
    if (!/\.gguf$/i.test(path) || /mmproj|imatrix|^\./i.test(basename(path))) continue
    const name = basename(path)
      .replace(SHARD, "")
      .replace(/\.gguf$/i, "")
    models.set(name, [...(models.get(name) ?? []), path])
  }
  return models
}

/** The shards of the model whose name ends in the tag, or else contains it as a word. */
export function findGguf(
  models: ReadonlyMap<string, string[]>,
  tag: string | undefined,
): string[] | undefined {
  if (tag === undefined && models.size === 1) return [...models.values()][0]
  const words = (text: string): string =>
    `-${text
      .toLowerCase()
      .replace(/\.gguf$/, "")
      .replaceAll(".", "-")}-`
  const names = [...models.keys()].sort((a, b) => a.length - b.length)
  const [name] = (tag === undefined ? DEFAULT_QUANTISATIONS : [basename(tag).replace(SHARD, "")]).flatMap(
    (wanted) => [
      ...names.filter((one) => words(one).endsWith(words(wanted))),
      ...names.filter((one) => words(one).includes(words(wanted))),
    ],
  )
  return name === undefined ? undefined : models.get(name)
}

/** Checks the first bytes, so that the commonest wrong files get a clear message before any loading. */
export async function checkGguf(path: string): Promise<void> {
  const file = await open(path)
  const { buffer, bytesRead } = await file.read(Buffer.alloc(64), 0, 64, 0).finally(() => file.close())
  const start = buffer.toString("latin1", 0, bytesRead)
  if (start.startsWith("GGUF") && bytesRead === 64) return
  const what = start.startsWith("version https://git-lfs")
    ? "a Git LFS pointer; run git lfs pull"
    : /^\s*</.test(start)
      ? "a web page; download the file itself"
      : path.endsWith(".safetensors")
        ? "one safetensors file; name its folder"
        : start.startsWith("GGUF") || bytesRead === 0
          ? "cut short"
          : "of another format"
  throw new SetupError(`${path} is not a whole GGUF file: it is ${what}`)
}
