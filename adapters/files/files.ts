import { ProxyError } from "../internal/errors.js"
import { type Resource, type ResourceQuery, type Resources, resourceIdIn } from "../resources.js"
import { mediaTypeFor } from "./content.js"

const KIND = "file"
const MAX_FILE_MIB = 512
const MAX_NAME_LENGTH = 512
/** How much of a file goes to the store, or comes from it, at once. */
const PIECE_BYTES = 4_000_000
/** How much of a file's start decides the media type that it is listed with. */
const HEAD_BYTES = 65_536
/** How many files a filtered list reads from the store at once. */
const SCAN_PAGE = 1000
/** How long an unfinished upload is kept after its last bytes. */
export const UPLOAD_LIFETIME_MS = 3_600_000

export interface FileFields {
  /** The client's text. It is never used as a path. */
  filename: string
  mediaType: string
  /** OpenAI's label, such as `user_data` or `batch`. */
  purpose: string
  /** The resource name that a Gemini client chose for it, such as `files/my-report`. */
  alias?: string
  /** Set while its upload is unfinished, with the size that was announced. Until then it is not found or listed. */
  upload?: { bytes?: number; lifetimeMs?: number }
  /** Lets a request with no key continue the upload. */
  ticket?: string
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

/** Refuses a file whose name or size is over the limit. */
export function checkFile(filename: string, bytes = 0): void {
  if (bytes > MAX_FILE_MIB * 2 ** 20)
    throw new ProxyError("too-large", `A file may hold at most ${MAX_FILE_MIB} MiB`)
  if (filename.length > MAX_NAME_LENGTH)
    throw new ProxyError("invalid-request", `A file's name may have at most ${MAX_NAME_LENGTH} characters`)
}

export function fileNotFound(param: string): ProxyError {
  const reason = "names no file of this key. It may have expired, or have been deleted"
  return new ProxyError("not-found", `${param}: ${reason}`, { param })
}

export function uploadNotFound(): ProxyError {
  const reason = "names no upload of this key. An unfinished one is kept for an hour"
  return new ProxyError("not-found", `upload_id: ${reason}`, { param: "upload_id" })
}

/** Takes the result of a compare-and-swap. */
function unlessRaced(written: StoredFile | undefined): StoredFile {
  if (written) return written
  throw new ProxyError("invalid-request", "Another request has changed this upload", { status: 409 })
}

/** One key's files, whichever vendor's route uploaded them. A `name` is any vendor's spelling of a file's id. */
export class Files {
  constructor(private readonly resources: Resources) {}

  async create(file: NewFile, content: Uint8Array = new Uint8Array()): Promise<StoredFile> {
    // A file that takes several writes stays hidden until the last, so that a crash leaves no part of one.
    if (content.length > PIECE_BYTES) return await this.assemble(file, content.length, [content])
    const { lifetimeMs, purpose = "user_data", ...given } = file
    checkFile(given.filename)
    const mediaType = mediaTypeFor(content.subarray(0, HEAD_BYTES), given.mediaType)
    const fields: FileFields = { ...given, mediaType, purpose }
    return await this.resources.create({ kind: KIND, fields, expiresMs: this.#expiry(lifetimeMs) }, content)
  }

  /** Creates a file of this many bytes from pieces, or else leaves nothing. */
  async assemble(
    file: NewFile,
    bytes: number,
    pieces: Iterable<Uint8Array> | AsyncIterable<Uint8Array>,
  ): Promise<StoredFile> {
    let growing = await this.begin(file, bytes)
    try {
      for await (const piece of pieces) growing = await this.extend(growing, piece)
      return await this.finish(growing)
    } catch (error) {
      await this.delete(growing)
      throw error
    }
  }

  /** Starts an upload, which `extend` continues and `finish` ends. */
  async begin({ lifetimeMs, purpose = "user_data", ...given }: NewFile, bytes?: number): Promise<StoredFile> {
    checkFile(given.filename, bytes)
    const fields: FileFields = { ...given, purpose, upload: { bytes, lifetimeMs } }
    return await this.resources.create({ kind: KIND, fields, expiresMs: Date.now() + UPLOAD_LIFETIME_MS })
  }

  async extend(file: StoredFile, content: Uint8Array): Promise<StoredFile> {
    checkFile(file.fields.filename, file.bytes + content.length)
    let grown = file
    for (let at = 0; at < content.length; at += PIECE_BYTES) {
      const change = { ifVersion: grown.version, expiresMs: Date.now() + UPLOAD_LIFETIME_MS }
      grown = unlessRaced(
        await this.resources.append(file.id, content.subarray(at, at + PIECE_BYTES), change),
      )
    }
    return grown
  }

  async finish(file: StoredFile): Promise<StoredFile> {
    const { upload, ticket: _, ...fields } = file.fields
    const mediaType = mediaTypeFor(await this.read(file, 0, HEAD_BYTES), fields.mediaType)
    const change = {
      fields: { ...fields, mediaType },
      expiresMs: this.#expiry(upload?.lifetimeMs),
      ifVersion: file.version,
    }
    return unlessRaced(await this.resources.update(file.id, change))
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

  #expiry(lifetimeMs = Number.POSITIVE_INFINITY): number {
    return Date.now() + Math.min(lifetimeMs, this.resources.lifetimeMs)
  }
}

/** A file's id as OpenAI's routes show it. */
export function openaiFileId({ id }: { id: string }): string {
  return `file-${id}`
}
