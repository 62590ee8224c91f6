import type { FileDeleted, FileObject } from "openai/resources/files"
import * as z from "zod"
import { checkQuery, cursor, writePage } from "../paging.js"
import type { Route } from "../routes.js"
import { unixTime } from "../util/ids.js"
import type { JsonObject } from "../util/json.js"
import { check, opt, wholeNumber } from "../util/validate.js"
import { verbatim } from "../util/vendor-types.js"
import { openaiFileId, type StoredFile } from "./files.js"
import { download, fileInForm, fileRoute, formOf } from "./route-parts.js"

const MAX_PAGE = 10_000

/** What a new file is given, by the Files API and by the Uploads API. */
export const newFileSchema = z.object({
  purpose: z.enum(["assistants", "batch", "fine-tune", "vision", "user_data", "evals"]),
  expires_after: opt(z.object({ anchor: z.literal("created_at"), seconds: wholeNumber(1) })),
})

const listSchema = z.object({
  after: opt(cursor),
  limit: opt(wholeNumber(1, MAX_PAGE)),
  order: opt(z.enum(["asc", "desc"])),
  purpose: opt(z.string()),
})

export function writeFile(file: StoredFile): JsonObject {
  return {
    id: openaiFileId(file),
    object: "file",
    bytes: file.bytes,
    created_at: unixTime(file.createdMs),
    expires_at: unixTime(file.expiresMs),
    filename: file.fields.filename,
    purpose: verbatim(file.fields.purpose),
    status: "processed",
  } satisfies FileObject
}

/** A form has an object's members as `expires_after[seconds]`. */
function formFields(form: FormData): JsonObject {
  const [anchor, seconds] = [form.get("expires_after[anchor]"), form.get("expires_after[seconds]")]
  return { purpose: form.get("purpose"), expires_after: anchor || seconds ? { anchor, seconds } : undefined }
}

export const openaiRoutes: Route[] = [
  fileRoute({ method: "POST", path: "/v1/files", upload: "form" }, async (files, request) => {
    const form = formOf(request)
    const { purpose, expires_after } = check(newFileSchema, formFields(form))
    const [file, content] = await fileInForm(form, "file")
    const lifetimeMs = expires_after && expires_after.seconds * 1000
    return writeFile(await files.create({ ...file, purpose, lifetimeMs }, content))
  }),
  fileRoute({ method: "GET", path: "/v1/files" }, async (files, request) => {
    const { limit = MAX_PAGE, purpose, ...query } = checkQuery(listSchema, request)
    const where = purpose ? (file: StoredFile) => file.fields.purpose === purpose : undefined
    const page = await files.list({ ...query, limit, where })
    return { object: "list", ...writePage(page.files.map(writeFile), page.hasMore) }
  }),
  fileRoute({ method: "GET", path: "/v1/files/:name" }, async (files, _, name) =>
    writeFile(await files.require(name, "file_id")),
  ),
  fileRoute({ method: "GET", path: "/v1/files/:name/content" }, async (files, _, name) =>
    download(files, await files.require(name, "file_id")),
  ),
  fileRoute({ method: "DELETE", path: "/v1/files/:name" }, async (files, _, name) => {
    const file = await files.require(name, "file_id")
    await files.delete(file)
    return { id: openaiFileId(file), object: "file", deleted: true } satisfies FileDeleted
  }),
]
