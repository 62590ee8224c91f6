import type { DeletedFile, FileMetadata } from "@anthropic-ai/sdk/resources/files"
import * as z from "zod"
import { isAnthropicClient } from "../anthropic/protocol.js"
import { checkQuery, cursor, writePage } from "../paging.js"
import { resourceIdIn } from "../resources.js"
import type { Route } from "../routes.js"
import type { JsonObject } from "../util/json.js"
import { checkOptional, opt, wholeNumber } from "../util/validate.js"
import { queryOf, type WireRequest } from "../wire.js"
import type { Files, StoredFile } from "./files.js"
import { download, fileInForm, fileRoute, formOf } from "./route-parts.js"

const DEFAULT_PAGE = 20
const MAX_PAGE = 1000
const lifetime = wholeNumber(1)

/** Earlier SDKs page with `after_id` and `before_id`. */
const listSchema = z.object({
  limit: opt(wholeNumber(1, MAX_PAGE)),
  page: opt(cursor),
  after_id: opt(cursor),
  before_id: opt(cursor),
  scope_id: opt(z.string()),
})

function writeFile({ id, bytes, createdMs, expiresMs, fields }: StoredFile): FileMetadata & JsonObject {
  return {
    id: `file_${id}`,
    type: "file",
    filename: fields.filename,
    mime_type: fields.mediaType,
    size_bytes: bytes,
    created_at: new Date(createdMs).toISOString(),
    expires_at: new Date(expiresMs).toISOString(),
    downloadable: true,
  }
}

async function list(files: Files, wire: WireRequest): Promise<JsonObject> {
  const { limit, page, after_id, before_id, scope_id } = checkQuery(listSchema, wire)
  const ids = new Set(["ids[]", "ids"].flatMap((key) => queryOf(wire).getAll(key)).map(resourceIdIn))
  const hasIds = ids.size > 0
  const { files: found, hasMore } = await files.list({
    limit: hasIds ? ids.size : (limit ?? DEFAULT_PAGE),
    order: before_id ? "asc" : "desc",
    after: before_id ?? page ?? after_id,
    // No file of ours belongs to a scope, which is a session of Anthropic's hosted agents.
    where: hasIds || scope_id ? (file) => !scope_id && ids.has(file.id) : undefined,
  })
  const written = writePage((before_id ? found.toReversed() : found).map(writeFile), hasMore)
  return { ...written, next_page: hasMore ? written.last_id : null }
}

export const anthropicRoutes: Route[] = [
  fileRoute(
    { method: "POST", path: "/v1/files", when: isAnthropicClient, upload: "form" },
    async (files, request) => {
      const form = formOf(request)
      const seconds = checkOptional(lifetime, form.get("expires_in_seconds"), "expires_in_seconds")
      const [file, content] = await fileInForm(form, "file")
      return writeFile(await files.create({ ...file, lifetimeMs: seconds && seconds * 1000 }, content))
    },
  ),
  fileRoute({ method: "GET", path: "/v1/files", when: isAnthropicClient }, list),
  fileRoute({ method: "GET", path: "/v1/files/:name", when: isAnthropicClient }, async (files, _, name) =>
    writeFile(await files.require(name, "file_id")),
  ),
  fileRoute(
    { method: "GET", path: "/v1/files/:name/content", when: isAnthropicClient },
    async (files, _, name) => download(files, await files.require(name, "file_id")),
  ),
  fileRoute(
    { method: "DELETE", path: "/v1/files/:name", when: isAnthropicClient },
    async (files, _, name) => {
      const file = await files.require(name, "file_id")
      await files.delete(file)
      return { id: writeFile(file).id, type: "file_deleted" } satisfies DeletedFile
    },
  ),
]
