import { invalid, ProxyError } from "../internal/errors.js"
import type { Protocol } from "../internal/extra.js"
import type { Losses } from "../internal/losses.js"
import type { Resources } from "../resources.js"
import { isObject, type JsonObject } from "../util/json.js"
import { stringifyJson } from "../util/json-numbers.js"
import { type FileContent, MISSING, readContent } from "./content.js"
import { FILE_DIALECTS, type FileDialect } from "./dialects.js"
import { Files, fileNotFound, type StoredFile } from "./files.js"
import { type FileReference, findReferences, oldTurnTest, replaceBlocks } from "./references.js"

/** Each reference can cost a query, even one to a file that is gone. */
const MAX_REFERENCES = 2000

export interface InlineOptions {
  protocol: Protocol
  resources: Resources
  /** The most that the body may hold with its files in it, which is `limits.body_mb`. */
  maxBytes: number
  losses: Losses
}

/** Counts what a body grows to, and refuses it at the reference that takes it over the limit. */
function sizeGuard(body: JsonObject, maxBytes: number): (bytes: number, param: string) => void {
  let total = stringifyJson(body).length
  return (bytes, param) => {
    total += bytes
    if (total <= maxBytes) return
    const reason = `with this file in it, the request is larger than ${maxBytes / 2 ** 20} MiB (limits.body_mb)`
    throw new ProxyError("too-large", `${param}: ${reason}`, { param })
  }
}

function inlineSize(content: FileContent): number {
  return "text" in content ? JSON.stringify(content.text).length : content.base64.length
}

async function inlineAll(
  body: JsonObject,
  references: readonly FileReference[],
  dialect: FileDialect,
  { resources, maxBytes, losses }: InlineOptions,
): Promise<JsonObject> {
  const excess = references[MAX_REFERENCES]
  if (excess) throw invalid(excess.param, `a request may name files at most ${MAX_REFERENCES} times`)
  const files = new Files(resources)
  const isOld = oldTurnTest(body)
  const grow = sizeGuard(body, maxBytes)

  // The stored sizes come first, so that most requests that are too large are refused with no content read.
  const fileById = new Map<string, StoredFile | undefined>()
  for (const reference of references) {
    const { id, param } = reference
    if (!fileById.has(id)) fileById.set(id, await files.find(id))
    const file = fileById.get(id)
    if (file) grow(file.bytes, param)
    else if (isOld(reference)) losses.add(param, "dropped", "missing-file")
    else throw fileNotFound(param)
  }

  const contentById = new Map<string, FileContent>()
  async function contentOf(file: StoredFile, param: string): Promise<FileContent> {
    const content = contentById.get(file.id) ?? readContent(await files.read(file), file.fields, param)
    contentById.set(file.id, content)
    grow(Math.max(0, inlineSize(content) - file.bytes), param)
    return content
  }

  const blocks = new Map<FileReference, JsonObject>()
  for (const reference of references) {
    const { id, block, path, param } = reference
    const file = fileById.get(id)
    blocks.set(reference, dialect.inline(block, file ? await contentOf(file, param) : MISSING, path))
  }
  return replaceBlocks(body, blocks)
}

/**
 * A request's body with the content of each file of ours in place of its id, or `undefined` if it names none. A missing
 * file is a 404, except in a turn that the model has answered: there a note takes its place, so that the conversation can go on.
 */
export function inlineBody(body: unknown, options: InlineOptions): Promise<JsonObject> | undefined {
  const dialect = FILE_DIALECTS.get(options.protocol)
  if (!dialect || !isObject(body)) return undefined
  const references = findReferences(body, dialect)
  return references && inlineAll(body, references, dialect, options)
}
