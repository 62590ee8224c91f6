import { ProxyError } from "../internal/errors.js"
import { type Resource, type ResourceQuery, type Resources, resourceIdIn } from "../resources.js"

const KIND = "file"
const MAX_FILE_MIB = 512
/** How much of a file is held in memory at once while it is downloaded. */
const PIECE_BYTES = 4 * 2 ** 20
/** How many files a filtered list reads from the store at once. */
const SCAN_PAGE = 1000
const MAX_NAME_LENGTH = 512

export interface FileFields {
  /** The client's text. It is never used as a path. */
  filename: string
  mediaType: string
  /** OpenAI's label, such as `user_data` or `batch`. */
  purpose: string
  /** The resource name that a Gemini client chose for it, without `files/`. */
  alias?: string
  /** Set while an upload in several requests is unfinished. Until then the file is not found, and not listed. */
  upload?: { bytes?: number; lifetimeMs?: number }
}

export type StoredFile = Resource<FileFields>

export interface NewFile extends Omit<FileFields, "purpose"> {
  purpose?: string
  /** It is cut to `server.response_days`, which is also the default. */
  lifetimeMs?: number
}

export interface FileQuery extends Omit<ResourceQuery, "kind"> {
  where?(file: StoredFile): boolean
}

/** Refuses a file of this size if it is over the limit. */
export function checkFileSize(bytes: number): void {
  if (bytes > MAX_FILE_MIB * 2 ** 20)
    throw new ProxyError("too-large", `A file may hold at most ${MAX_FILE_MIB} MiB`)
}

export function fileNotFound(param: string): ProxyError {
  const reason = "names no file of this key. It may have expired, or have been deleted"
  return new ProxyError("not-found", `${param}: ${reason}`, { param })
}

/** One key's files, whichever vendor's route uploaded them. A `name` is any vendor's spelling of a file's id. */
export class Files {
  constructor(readonly resources: Resources) {}

  /** The time at which a file that is stored now expires. */
  expiryAfter(lifetimeMs = Number.POSITIVE_INFINITY): number {
    return Date.now() + Math.min(lifetimeMs, this.resources.lifetimeMs)
  }

  async create(
    { lifetimeMs, purpose = "user_data", ...given }: NewFile,
    content?: Uint8Array,
  ): Promise<StoredFile> {
    checkFileSize(content?.length ?? 0)
    if (given.filename.length > MAX_NAME_LENGTH)
      throw new ProxyError("invalid-request", `A file's name may have at most ${MAX_NAME_LENGTH} characters`)
    const fields: FileFields = { ...given, purpose }
    return await this.resources.create(
      { kind: KIND, fields, expiresMs: this.expiryAfter(lifetimeMs) },
      content,
    )
  }

  /** Also finds a file whose upload is unfinished. */
  async findAny(name: unknown): Promise<StoredFile | undefined> {
    const id = resourceIdIn(name)
    return id ? await this.resources.get<FileFields>(KIND, id) : undefined
  }

  async find(name: unknown): Promise<StoredFile | undefined> {
    const file = await this.findAny(name)
    return file?.fields.upload ? undefined : file
  }

  /** Throws a 404 that names the request's field `param`. */
  async require(name: unknown, param: string): Promise<StoredFile> {
    const file = await this.find(name)
    if (!file) throw fileNotFound(param)
    return file
  }

  async list({ where, limit, order, after }: FileQuery): Promise<{ files: StoredFile[]; hasMore: boolean }> {
    const found: StoredFile[] = []
    const size = where ? SCAN_PAGE : limit + 1
    for (let cursor = after; found.length <= limit; ) {
      const page = await this.resources.list<FileFields>({ kind: KIND, order, after: cursor, limit: size })
      found.push(...page.filter((file) => !file.fields.upload && (where?.(file) ?? true)))
      if (page.length < size) break
      cursor = page.at(-1)?.id
    }
    return { files: found.slice(0, limit), hasMore: found.length > limit }
  }

  /** The content from one offset up to another. */
  read(file: StoredFile, from = 0, to = file.bytes): Promise<Uint8Array> {
    return this.resources.read({ ...file, bytes: Math.min(to, file.bytes) }, from)
  }

  /** The content, read from the store only as fast as it is consumed. */
  stream(file: StoredFile): ReadableStream<Uint8Array> {
    let offset = 0
    return new ReadableStream({
      pull: async (controller) => {
        if (offset < file.bytes) controller.enqueue(await this.read(file, offset, offset + PIECE_BYTES))
        offset += PIECE_BYTES
        if (offset >= file.bytes) controller.close()
      },
    })
  }

  async delete({ id }: StoredFile): Promise<void> {
    await this.resources.delete(id)
  }
}

/** A file's id as OpenAI's routes show it. */
export function openaiFileId({ id }: { id: string }): string {
  return `file-${id}`
}
