import * as z from "zod"
import { object } from "../gemini/inbound/schema.js"
import { invalid, ProxyError } from "../internal/errors.js"
import { resourceIdIn, type Ticket } from "../resources.js"
import type { Route, StoredRequest } from "../routes.js"
import { randomId } from "../util/ids.js"
import { type JsonObject, tryParse } from "../util/json.js"
import { check, checkOptional, opt, wholeNumber } from "../util/validate.js"
import { queryOf, type WireRequest } from "../wire.js"
import { type Files, type NewFile, type StoredFile, uploadNotFound } from "./files.js"
import { findByAlias, writeFile } from "./gemini-routes.js"
import { readParts } from "./multipart.js"
import { fileRoute } from "./route-parts.js"

// Google's upload protocols: `resumable`, which its SDKs use, `multipart`, and `raw`.

const PATH = "/upload/v1beta/files"
const COMMAND = "x-goog-upload-command"
const OFFSET = "x-goog-upload-offset"
const ANNOUNCED_LENGTH = "x-goog-upload-header-content-length"
const MAX_METADATA_BYTES = 65_536
const byteCount = wholeNumber(0)

const alias = z
  .string()
  .regex(
    /^(files\/[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?)?$/,
    "expected files/ and up to 40 lowercase letters, digits or dashes",
  )

const metadataSchema = object({
  file: opt(
    object({
      name: opt(alias),
      displayName: opt(z.string()),
      mimeType: opt(z.string()),
      sizeBytes: opt(byteCount),
    }),
  ),
})

type Metadata = NonNullable<z.infer<typeof metadataSchema>["file"]>

function parseMetadata(bytes: Uint8Array | undefined): Metadata {
  if (!bytes?.length) return {}
  if (bytes.length > MAX_METADATA_BYTES)
    throw invalid("body", `has more than ${MAX_METADATA_BYTES} bytes of metadata`)
  const text = new TextDecoder().decode(bytes)
  // Google's examples for curl write this JSON with single quotes.
  return check(metadataSchema, tryParse(text) ?? tryParse(text.replaceAll("'", '"'))).file ?? {}
}

async function checkAliasFree(files: Files, name: string | undefined): Promise<void> {
  if (name && (await findByAlias(files, name)))
    throw new ProxyError("invalid-request", "file.name: this key has a file of that name", { status: 409 })
}

/** `filename` and `mediaType` are those of the request's headers, and count where the metadata has none. */
async function newFile(files: Files, metadata: Metadata, filename = "", mediaType = ""): Promise<NewFile> {
  await checkAliasFree(files, metadata.name)
  return {
    filename: metadata.displayName || filename || "file",
    mediaType: metadata.mimeType || mediaType,
    alias: metadata.name || undefined,
  }
}

function statusReply(file: StoredFile, request: StoredRequest, more?: Record<string, string>): Response {
  const { upload } = file.fields
  const headers = {
    "x-goog-upload-status": upload ? "active" : "final",
    "x-goog-upload-size-received": String(file.bytes),
    ...more,
  }
  const body: JsonObject = upload ? {} : { file: writeFile(file, request) }
  return Response.json(body, { headers })
}

/** Google's Python SDK sends no key to the upload's URL. So the URL holds a ticket, which lasts until the upload ends. */
async function start(files: Files, request: StoredRequest, body: Uint8Array): Promise<Response> {
  const { header, baseUrl } = request
  const metadata = parseMetadata(body)
  const bytes = checkOptional(byteCount, header?.(ANNOUNCED_LENGTH), ANNOUNCED_LENGTH) ?? metadata.sizeBytes
  const given = await newFile(
    files,
    metadata,
    header?.("x-goog-upload-file-name"),
    header?.("x-goog-upload-header-content-type"),
  )
  const file = await files.begin({ ...given, ticket: randomId("") }, bytes)
  const url = `${baseUrl}${PATH}?upload_id=${file.id}&ticket=${file.fields.ticket}&upload_protocol=resumable`
  return statusReply(file, request, { "x-goog-upload-url": url })
}

/** A chunk that is sent again, because its reply was lost, adds only what the file lacks. */
function addChunk(
  files: Files,
  file: StoredFile,
  request: StoredRequest,
  chunk: Uint8Array,
): Promise<StoredFile> {
  const offset = check(byteCount, request.header?.(OFFSET), OFFSET)
  if (offset > file.bytes) throw invalid(OFFSET, `is ${offset}, and only ${file.bytes} bytes have arrived`)
  const announced = file.fields.upload?.bytes ?? Number.POSITIVE_INFINITY
  if (offset + chunk.length > announced)
    throw invalid("body", `goes past the ${announced} bytes that were announced`)
  return files.extend(file, chunk.subarray(file.bytes - offset))
}

async function finalize(files: Files, file: StoredFile): Promise<StoredFile> {
  const announced = file.fields.upload?.bytes ?? file.bytes
  if (file.bytes !== announced)
    throw invalid(COMMAND, `only ${file.bytes} of ${announced} bytes have arrived`)
  await checkAliasFree(files, file.fields.alias)
  return await files.finish(file)
}

async function resume(
  files: Files,
  request: StoredRequest,
  id: string,
  chunk: Uint8Array,
): Promise<Response> {
  const commands = (request.header?.(COMMAND) ?? "").toLowerCase().split(/\s*,\s*/)
  if (!commands.every((command) => ["upload", "finalize", "query", "cancel"].includes(command)))
    throw invalid(COMMAND, "expected upload, finalize, query or cancel")
  let file = await files.findAny(id)
  if (!file) throw uploadNotFound()
  if (!file.fields.upload) return statusReply(file, request)
  if (commands.includes("cancel")) {
    await files.delete(file)
    return statusReply(file, request, { "x-goog-upload-status": "cancelled" })
  }
  if (commands.includes("upload")) file = await addChunk(files, file, request, chunk)
  if (commands.includes("finalize")) file = await finalize(files, file)
  return statusReply(file, request)
}

function ticket(wire: WireRequest): Ticket | undefined {
  const query = queryOf(wire)
  const [id, secret] = [resourceIdIn(query.get("upload_id")), query.get("ticket")]
  return id && secret ? { id, secret } : undefined
}

async function upload(files: Files, request: StoredRequest): Promise<Response> {
  const body = request.upload as Uint8Array
  const query = queryOf(request)
  const id = query.get("upload_id")
  if (id) return await resume(files, request, id, body)

  const contentType = request.header?.("content-type") ?? ""
  const protocol =
    request.header?.("x-goog-upload-protocol") ?? query.get("upload_protocol") ?? query.get("uploadType")
  const isRaw = protocol === "raw" || protocol === "media"
  // Google's SDK names no protocol if its caller passes `httpOptions`.
  if (!isRaw && !/^multipart\//i.test(contentType)) return await start(files, request, body)

  const parts = isRaw
    ? [{ contentType, content: body, filename: undefined }]
    : readParts(body, contentType, 2)
  const media = parts.pop()
  if (!media) throw invalid("body", "holds no file")
  const file = await newFile(files, parseMetadata(parts[0]?.content), media.filename, media.contentType)
  return statusReply(await files.create(file, media.content), request)
}

/** A client asks for the second path if its base URL, or its `httpOptions`, add the version. */
export const geminiUploadRoutes: Route[] = [
  PATH,
  `/v1beta${PATH}`,
  "/upload/v1alpha/files",
  "/upload/v1/files",
].map((path) => fileRoute({ method: "POST", path, upload: "bytes", ticket }, upload))
