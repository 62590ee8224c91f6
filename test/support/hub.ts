import { createHash } from "node:crypto"
import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { listen } from "./provider.js"

/**
 * A model hub on loopback. Like the real one, it lists files a page at a time and redirects downloads to
 * another origin. It knows one token, "token", which the files of the `gated` repositories need. `tamper` may take
 * over a download, and says so by returning true. Each `[status, headers]` in `refusals` answers one request.
 */
export async function scriptedHub(repos, { gated = [] } = {}) {
  const hub = { requests: [], refusals: [], tamper: undefined, url: "" }
  const record = (where, { url, headers }) =>
    hub.requests.push({ where, url, range: headers.range, token: headers.authorization })
  const fileAt = (url) => {
    const [, repo, path] = /^\/([^/]+\/[^/]+)\/resolve\/main\/(.*)/.exec(url) ?? []
    return Buffer.from(repos[repo][decodeURIComponent(path)])
  }
  const storage = await listen((request, response) => {
    record("storage", request)
    const from = Number(/\d+/.exec(request.headers.range ?? "0"))
    const bytes = fileAt(request.url)
    if (!hub.tamper?.(response, bytes, from)) response.writeHead(from ? 206 : 200).end(bytes.subarray(from))
  })
  hub.url = await listen((request, response) => {
    record("hub", request)
    const [, repo, page] = /^\/api\/models\/(.*)\/tree\/main.*?(\d*)$/.exec(request.url) ?? []
    const { authorization } = request.headers
    const refuse = (status, headers = {}) => response.writeHead(status, headers).end()
    if (hub.refusals.length > 0) return refuse(...hub.refusals.shift())
    if (authorization && authorization !== "Bearer token") return refuse(401)
    if (!authorization && gated.some((name) => request.url.startsWith(`/${name}/`)))
      return refuse(401, { "x-error-code": "GatedRepo" })
    if (!repo) return response.writeHead(302, { location: storage + request.url }).end()
    if (!repos[repo]) return authorization ? refuse(404, { "x-error-code": "RepoNotFound" }) : refuse(401)
    const files = Object.entries(repos[repo]).map(([path, content]) => ({
      ...{ type: "file", path, size: Buffer.byteLength(content), oid: "0" },
      lfs: { oid: createHash("sha256").update(content).digest("hex") },
    }))
    const from = Number(page)
    const link =
      from + 2 < files.length
        ? { link: `<${hub.url}/api/models/${repo}/tree/main?cursor=${from + 2}>; rel="next"` }
        : {}
    response.writeHead(200, link).end(JSON.stringify(files.slice(from, from + 2)))
  })
  return hub
}

/** The files of a model in Ollama's folder, by their paths under the home folder. */
export function ollamaModel(path, layers) {
  const blobs = Object.entries(layers).map(([kind, bytes]) => [
    kind,
    createHash("sha256").update(bytes).digest("hex"),
    bytes,
  ])
  const manifest = {
    layers: blobs.map(([kind, hash]) => ({
      mediaType: `application/vnd.ollama.image.${kind}`,
      digest: `sha256:${hash}`,
    })),
  }
  return Object.fromEntries([
    [`.ollama/models/manifests/${path}`, JSON.stringify(manifest)],
    ...blobs.map(([, hash, bytes]) => [`.ollama/models/blobs/sha256-${hash}`, bytes]),
  ])
}

/** Writes files, given by their paths under a folder. */
export function writeTree(root, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), content)
  }
}
