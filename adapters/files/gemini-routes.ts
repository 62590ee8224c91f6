import type { File as GeminiFile } from "@google/genai"
import { VERSIONS, whenGeminiClient } from "../gemini/protocol.js"
import { geminiPageQuery } from "../paging.js"
import { resourceIdIn } from "../resources.js"
import type { Route, StoredRequest } from "../routes.js"
import type { JsonObject } from "../util/json.js"
import { verbatim } from "../util/vendor-types.js"
import { type Files, fileNotFound, type StoredFile } from "./files.js"
import { download, fileRoute } from "./route-parts.js"

const PAGE = { usual: 10, most: 100 }
const DOWNLOAD = /:download$/

export function writeFile(
  { id, bytes, createdMs, expiresMs, fields }: StoredFile,
  { baseUrl }: StoredRequest,
): JsonObject {
  const uri = `${baseUrl}/v1beta/files/${id}`
  return {
    name: fields.alias ?? `files/${id}`,
    displayName: fields.filename,
    mimeType: fields.mediaType,
    sizeBytes: String(bytes),
    createTime: new Date(createdMs).toISOString(),
    updateTime: new Date(createdMs).toISOString(),
    expirationTime: new Date(expiresMs).toISOString(),
    uri,
    downloadUri: `${uri}:download?alt=media`,
    state: verbatim("ACTIVE"),
    source: verbatim("UPLOADED"),
  } satisfies GeminiFile
}

export async function findByAlias(files: Files, alias: string): Promise<StoredFile | undefined> {
  const page = await files.list({ limit: 1, where: ({ fields }) => fields.alias === alias })
  return page.files[0]
}

async function requireFile(files: Files, name: string): Promise<StoredFile> {
  const file = await (resourceIdIn(name) ? files.find(name) : findByAlias(files, `files/${name}`))
  if (!file) throw fileNotFound("name")
  return file
}

function routesOf(version: string): Route[] {
  const when = whenGeminiClient(version)
  // Google's SDK puts a file's whole URI here if that does not begin with `https`.
  const path = `/${version}/files/:name{.+}`
  return [
    fileRoute({ method: "GET", path: `/${version}/files`, when }, async (files, request) => {
      const page = await files.list(geminiPageQuery(request, PAGE))
      return {
        files: page.files.map((file) => writeFile(file, request)),
        nextPageToken: page.hasMore ? page.files.at(-1)?.id : undefined,
      }
    }),
    fileRoute({ method: "GET", path, when }, async (files, request, name) => {
      const file = await requireFile(files, name.replace(DOWNLOAD, ""))
      return DOWNLOAD.test(name) ? download(files, file) : writeFile(file, request)
    }),
    fileRoute({ method: "DELETE", path, when }, async (files, _, name) => {
      await files.delete(await requireFile(files, name))
      return {}
    }),
  ]
}

export const geminiRoutes: Route[] = VERSIONS.flatMap(routesOf)
