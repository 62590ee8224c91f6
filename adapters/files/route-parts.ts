import { invalid } from "../internal/errors.js"
import type { Route, StoredRequest } from "../routes.js"
import type { JsonObject } from "../util/json.js"
import { Files, type NewFile, type StoredFile } from "./files.js"

// What the vendors' file routes have in common.

type StoredRoute = Extract<Route, { action: "stored" }>

/** `name` is the path's parameter. */
export function fileRoute(
  head: Pick<StoredRoute, "method" | "path" | "when" | "upload" | "ticket">,
  reply: (files: Files, request: StoredRequest, name: string) => Promise<JsonObject | Response>,
): Route {
  return {
    ...head,
    action: "stored",
    reply: ({ resources }, request, name) => reply(new Files(resources), request, name),
  }
}

export function formOf({ upload }: StoredRequest): FormData {
  if (upload instanceof FormData) return upload
  throw invalid("body", "must be multipart/form-data")
}

export async function fileInForm(
  form: FormData,
  field: string,
): Promise<[file: NewFile, content: Uint8Array]> {
  const file = form.get(field)
  if (file === null || typeof file === "string")
    throw invalid(field, "is required (expected a file, with a file name)")
  return [{ filename: file.name, mediaType: file.type }, new Uint8Array(await file.arrayBuffer())]
}

/** RFC 8187, whose unescaped characters are fewer than those of `encodeURIComponent`. */
function encodeFilename(filename: string): string {
  const encoded = encodeURIComponent(filename.toWellFormed().replace(/[/\\]/g, "_"))
  return encoded.replace(/['()*]/g, (character) => `%${character.charCodeAt(0).toString(16)}`)
}

/** Whatever the file holds, a browser only saves it: as a page it would run on our origin, beside the inspector. */
export function download(files: Files, file: StoredFile): Response {
  const headers = {
    "content-type": "application/octet-stream",
    "content-length": String(file.bytes),
    "content-disposition": `attachment; filename*=UTF-8''${encodeFilename(file.fields.filename)}`,
    "content-security-policy": "sandbox; default-src 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "private, no-store",
  }
  return new Response(files.stream(file), { headers })
}
