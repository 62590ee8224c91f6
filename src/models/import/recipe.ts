import { readFile } from "node:fs/promises"
import { join } from "node:path"
import type * as z from "zod"
import { tryParse } from "../../../adapters/util/json.js"
import { joinPath } from "../../../adapters/util/validate.js"
import { SetupError } from "../../config/errors.js"
import type { GgufMetadata, TargetTensor } from "./gguf-writer.js"
import type { SourceTensor } from "./safetensors.js"

/** How one architecture becomes a GGUF. Making it reads only the small files, so a refusal comes before a download. */
export interface Recipe {
  metadata: GgufMetadata
  tensors(sources: ReadonlyMap<string, SourceTensor>): TargetTensor[]
  /** A model that reads images has a second file, for its image encoder. */
  projector?: Recipe
}

export const TOKEN_TYPE = { normal: 1, control: 3, userDefined: 4, unused: 5 }
const PIECE_VALUES = 4 * 1024 * 1024

export function cannotImport(what: string): SetupError {
  return new SetupError(
    `${what} cannot be imported from safetensors. Name a GGUF of this model instead, as in hf:owner/name-GGUF:Q4_K_M.`,
  )
}

export function readOptionalText(folder: string, name: string): Promise<string | undefined> {
  return readFile(join(folder, name)).then(
    (bytes) => new TextDecoder().decode(bytes),
    () => undefined,
  )
}

/** A file that is absent reads as `undefined`, which the schema may or may not allow. */
export async function readJsonFile<T>(folder: string, name: string, schema: z.ZodType<T>): Promise<T> {
  const text = await readOptionalText(folder, name)
  const result = schema.safeParse(text === undefined ? undefined : (tryParse(text) ?? text))
  if (result.success) return result.data
  const issue = result.error.issues[0]
  const reason =
    text === undefined
      ? "is missing"
      : issue?.path.length
        ? `${joinPath("", issue.path)}: ${issue.message}`
        : "is not a JSON object"
  throw new SetupError(`${name}: ${reason}`)
}

export function required(sources: ReadonlyMap<string, SourceTensor>, name: string): SourceTensor {
  const tensor = sources.get(name)
  if (!tensor) throw new SetupError(`The weights lack the tensor ${name}`)
  return tensor
}

/** A tensor as it is, or with `change` applied to each piece, which holds a multiple of `rowGroup` rows. */
export function copyTensor(
  name: string,
  { shape, read }: SourceTensor,
  rowGroup = 1,
  change = (values: Float32Array) => values,
): TargetTensor {
  const total = shape.reduce((product, size) => product * size, 1)
  const group = rowGroup * (shape.length > 1 ? (shape.at(-1) ?? 1) : total)
  const step = Math.ceil(PIECE_VALUES / group) * group
  return {
    name,
    shape,
    async *pieces() {
      for (let first = 0; first < total; first += step)
        yield change(await read(first, Math.min(step, total - first)))
    },
  }
}
