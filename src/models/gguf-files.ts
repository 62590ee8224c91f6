import { stat } from "node:fs/promises"
import { basename } from "node:path"
import { lookup } from "../../adapters/util/json.js"
import { SetupError } from "../config/errors.js"
import { parseGgufKeys, readStart } from "./gguf-header.js"

const SHARD = /-\d{5}-of-(\d{5})(?=\.gguf$)/i
const QUANTISATION = /(?:UD-)?(?:[IT]?Q\d\w*|B?F\d\d|MXFP4\w*)$/i
/** Files that are published beside a model: vision projectors, importance matrices, drafts and hidden files. */
const COMPANION = /mmproj|imatrix|^(\.|(mtp|dflash|eagle3?|draft)[-_.])/i
/** A name such as `m-mtp.gguf` is a draft only beside an unmarked model, since whole models have such names too. */
const LIKELY_DRAFT =
  /[-_.](mtp|dflash|eagle3?|draft)\.gguf$|[-_.]draft[-_.][^\\/]*$|(^|[\\/])(mtp|drafts?)[\\/][^\\/]*$/i
/** By a file's `general.type`. */
const NOT_MODELS = {
  mmproj: "a vision projector",
  adapter: "a LoRA adapter",
  imatrix: "an importance matrix",
}
/** Tried in this order when the source names no quantisation. */
const DEFAULT_QUANTISATIONS = ["Q4_K_M", "Q8_0"]

/** The models among some paths, by name, each with its shards in order. Companion files are left out. */
export function ggufModels(paths: readonly string[]): Map<string, string[]> {
  const models = new Map<string, string[]>()
  const candidates = paths.filter((path) => /\.gguf$/i.test(path) && !COMPANION.test(basename(path)))
  const certain = candidates.filter((path) => !LIKELY_DRAFT.test(path))
  for (const path of (certain.length > 0 ? certain : candidates).toSorted()) {
    const name = basename(path)
      .replace(SHARD, "")
      .replace(/\.gguf$/i, "")
    models.set(name, [...(models.get(name) ?? []), path])
  }
  return models
}

export function hasAllShards(shards: string[]): boolean {
  return shards.length >= Number(SHARD.exec(shards[0] ?? "")?.[1] ?? 1)
}

/** The size of all of a model's shards, and when the first was written, in Unix time. */
export async function statModel(path: string): Promise<{ bytes: number; modified: number }> {
  const count = SHARD.exec(path)?.[1] ?? "1"
  const shards = await Promise.all(
    Array.from({ length: Number(count) }, (_, index) =>
      stat(path.replace(SHARD, `-${String(index + 1).padStart(count.length, "0")}-of-${count}`)),
    ),
  )
  return {
    bytes: shards.reduce((sum, { size }) => sum + size, 0),
    modified: Math.floor((shards[0]?.mtimeMs ?? 0) / 1000),
  }
}

/** What the quantisations of one model have in common: `m-Q8_0` and `m-UD-Q4_K_M` are both `m-`. */
export function withoutQuantisation(name: string): string {
  return name.replace(QUANTISATION, "")
}

/** The shortest tag that picks this model: its quantisation, or else its whole name. */
export function tagOf(name: string, models: ReadonlyMap<string, string[]>): string {
  const [tag = name] = QUANTISATION.exec(name) ?? []
  return findGguf(models, tag, { loosely: false }) === models.get(name) ? tag : name
}

/** The shards of the model whose name ends in the tag or else, if `loosely`, contains it as a word. */
export function findGguf(
  models: ReadonlyMap<string, string[]>,
  tag: string | undefined,
  { loosely } = { loosely: true },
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
      ...names.filter((one) => loosely && words(one).includes(words(wanted))),
    ],
  )
  return name === undefined ? undefined : models.get(name)
}

/** Checks the first bytes, so that the commonest wrong files get a clear message before any loading. */
export async function checkGguf(path: string): Promise<void> {
  const start = (await readStart(path, 64)).toString("latin1")
  if (start.startsWith("GGUF") && start.length === 64) return
  const what = start.startsWith("version https://git-lfs")
    ? "a Git LFS pointer; run git lfs pull"
    : /^\s*</.test(start)
      ? "a web page; download the file itself"
      : path.endsWith(".safetensors")
        ? "one safetensors file; name its folder"
        : start.startsWith("GGUF") || start.length === 0
          ? "cut short"
          : "of another format"
  throw new SetupError(`${path} is not a whole GGUF file: it is ${what}`)
}

/** Refuses a companion file that has been named as the model, whatever its own name is. */
export async function checkIsModel(path: string): Promise<void> {
  const keys = parseGgufKeys(await readStart(path))
  const kind = keys.get("general.architecture") === "clip" ? "mmproj" : keys.get("general.type")
  const what = lookup(NOT_MODELS, String(kind))
  if (what) throw new SetupError(`${path} is ${what}, and no model. Name the model's own file.`)
}
