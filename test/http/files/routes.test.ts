import { getRequestListener } from "@hono/node-server"
import { Hono } from "hono"
import { afterEach, describe, expect, test, vi } from "vitest"
import { createApp } from "../../../src/library.js"
import { collect } from "../../support/clients.js"
import { digest, fileClients, noise } from "../../support/files.js"
import { drawing } from "../../support/pictures.js"
import { listen } from "../../support/provider.js"

const NAMES = ["mine", "other", "lister"]
const keys = NAMES.map((name) => `[[keys]]\nname = "${name}"\nkey_env = "${name}"\n`).join("")
const env = Object.fromEntries(NAMES.map((name) => [name, `key-${name}`]))
const app = new Hono().route("/llm", createApp({ config: `[limits]\nbody_mb = 9\n${keys}`, env }))
const url = `${await listen(getRequestListener(app.fetch, { overrideGlobalObjects: false }))}/llm`
const [mine, other, lister] = NAMES.map((name) => fileClients(url, env[name]))
const VENDORS = ["openai", "anthropic", "gemini"]
const HOUR = 3600

const post = (address, body, headers = {}) =>
  fetch(address, { method: "POST", body, headers: { "x-goog-api-key": env.mine, ...headers } })
const fileOf = (content, name = "a.txt") => new File([content], name)
const notFound = (promise) => expect(promise).rejects.toMatchObject({ status: 404 })

afterEach(() => vi.useRealTimers())

test.each(VENDORS)(
  "a file from %s's route is one file to all three, and none to another key",
  async (vendor) => {
    const content = noise(1000)
    const name = await mine.upload[vendor](content)
    for (const reader of VENDORS) {
      expect(digest(await mine.download[reader](name))).toBe(digest(content))
      await notFound(other.download[reader](name))
    }
    await notFound(other.openai.files.retrieve(name))
    await notFound(other.openai.files.delete(name))
    await notFound(other.anthropic.files.retrieveMetadata(name))
    await notFound(other.anthropic.files.delete(name))
    await notFound(other.gemini.files.get({ name }))
    await notFound(other.gemini.files.delete({ name }))
    expect(await collect(other.openai.files.list())).toEqual([])

    await (vendor === "gemini" ? mine.gemini.files.delete({ name }) : mine[vendor].files.delete(name))
    await notFound(mine.download[vendor](name))
  },
)

test("each vendor's metadata, with the type that the bytes have", async () => {
  const picture = drawing("red circle")
  const id = await mine.upload.openai(picture, "Größe 日本.jpg", "image/jpeg")
  const filename = "Größe 日本.jpg"
  expect(await mine.openai.files.waitForProcessing(id)).toMatchObject({
    id,
    object: "file",
    filename,
    bytes: picture.length,
    purpose: "user_data",
  })
  expect(await mine.anthropic.beta.files.retrieveMetadata(id)).toMatchObject({
    id: id.replace("file-", "file_"),
    type: "file",
    filename,
    size_bytes: picture.length,
    mime_type: "image/png",
  })
  expect(await mine.gemini.files.get({ name: id })).toMatchObject({
    name: id.replace("file-", "files/"),
    displayName: filename,
    sizeBytes: String(picture.length),
    mimeType: "image/png",
    state: "ACTIVE",
  })
})

test("a text is listed as text, also if its first 64 kB end inside a character", async () => {
  const uri = await mine.upload.gemini("€".repeat(30_000), "index.ts", "video/mp2t")
  expect((await mine.gemini.files.get({ name: uri })).mimeType).toBe("text/plain")
})

test("lists are paged, ordered and filtered", async () => {
  const ids = []
  for (const purpose of ["batch", "vision", "batch", "vision", "batch"])
    ids.push((await lister.openai.files.create({ file: fileOf("x", String(ids.length)), purpose })).id)
  const names = async (pages) =>
    (await collect(pages)).map((file) => file.filename ?? file.displayName).join("")
  expect(await names(lister.openai.files.list({ limit: 2 }))).toBe("43210")
  expect(await names(lister.openai.files.list({ limit: 2, order: "asc", purpose: "batch" }))).toBe("024")
  expect(await names(lister.anthropic.files.list({ limit: 2 }))).toBe("43210")
  expect(await names(lister.anthropic.files.list({ ids: [ids[3], "file_011Foreign", ids[1]] }))).toBe("31")
  expect(await names((await lister.anthropic.files.list({ limit: 2, before_id: ids[1] })).data)).toBe("32")
  expect(await names(lister.gemini.files.list({ config: { pageSize: 2 } }))).toBe("43210")

  for await (const { id } of lister.openai.files.list({ limit: 2 })) await lister.openai.files.delete(id)
  expect(await names(lister.openai.files.list())).toBe("")
})

test("a file expires when its client asks, and at the latest after server.response_days", async () => {
  const expires_after = { anchor: "created_at", seconds: HOUR }
  const short = await mine.openai.files.create({ file: fileOf("x"), purpose: "batch", expires_after })
  const long = await mine.anthropic.files.upload({ file: fileOf("x"), expires_in_seconds: 90 * 24 * HOUR })
  expect(short.expires_at - short.created_at).toBeCloseTo(HOUR, -1)
  expect((Date.parse(long.expires_at) - Date.now()) / 1000).toBeCloseTo(30 * 24 * HOUR, -2)
  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 2 * HOUR * 1000 })
  await notFound(mine.openai.files.retrieve(short.id))
  await mine.openai.files.retrieve(long.id)
})

test("a download is never a page, and a name is never a path or a header", async () => {
  const uri = await mine.upload.gemini(
    "<script>alert(1)</script>",
    '../a"\r\nSet-Cookie: x.html',
    "text/html",
  )
  const { headers } = await fetch(`${uri}:download`, { headers: { "x-goog-api-key": env.mine } })
  expect(Object.fromEntries(headers)).toMatchObject({
    "content-type": "application/octet-stream",
    "content-disposition": "attachment; filename*=UTF-8''.._a%22%0D%0ASet-Cookie%3A%20x.html",
    "x-content-type-options": "nosniff",
    "content-security-policy": expect.stringMatching(/^sandbox/),
  })
})

test.each([
  ["no purpose", () => mine.openai.files.create({ file: fileOf("x") }), 400, /purpose/],
  ["no file", () => mine.openai.files.create({ file: "text", purpose: "batch" }), 400, /file: is required/],
  ["JSON for a form", () => mine.openai.post("/files", { body: {} }), 400, /multipart/],
  ["a page of no files", () => mine.anthropic.files.list({ limit: 0 }), 400, /limit/],
  [
    "a foreign cursor",
    () => mine.openai.files.list({ after: "file-abc" }),
    400,
    /after: is not an id from this list/,
  ],
  ["a long name", () => mine.upload.openai("x", "n".repeat(513)), 400, /512 characters/],
  [
    "an upload of 513 MiB",
    () =>
      mine.openai.uploads.create({ bytes: 513 * 2 ** 20, filename: "a", mime_type: "", purpose: "batch" }),
    413,
    /512 MiB/,
  ],
])("%s is refused", async (_, send, status, message) => {
  await expect(send()).rejects.toMatchObject({ status, message: expect.stringMatching(message) })
})

describe("OpenAI's uploads", () => {
  const begin = (bytes) =>
    mine.openai.uploads.create({ bytes, filename: "a.jsonl", mime_type: "text/jsonl", purpose: "batch" })
  const add = async ({ id }, text, client = mine) =>
    (await client.openai.uploads.parts.create(id, { data: fileOf(text) })).id

  test("join their parts in the order that the client gives, once", async () => {
    const upload = await begin(6)
    const [last, first] = [await add(upload, "def"), await add(upload, "abc")]
    const complete = (...part_ids) => mine.openai.uploads.complete(upload.id, { part_ids })
    await notFound(add(upload, "x", other))
    await expect(complete(first)).rejects.toThrow(/the parts hold 3 bytes/)
    await expect(complete(first, await add(await begin(3), "xyz"))).rejects.toThrow(/part_ids\[1\]/)
    const { status, file } = await complete(first, last)
    expect([status, file.purpose]).toEqual(["completed", "batch"])
    expect(await (await mine.openai.files.content(file.id)).text()).toBe("abcdef")
    expect((await complete(first, last)).file.id).toBe(file.id)
  })

  test("take no part once cancelled", async () => {
    const upload = await begin(3)
    expect((await mine.openai.uploads.cancel(upload.id)).status).toBe("cancelled")
    await expect(add(upload, "abc")).rejects.toThrow(/cancelled/)
  })
})

describe("Gemini's uploads", () => {
  const address = `${url}/upload/v1beta/files`
  const begin = (bytes, headers = {}) =>
    post(address, "{'file': {'display_name': 'TEXT'}}", {
      "x-goog-upload-protocol": "resumable",
      "x-goog-upload-command": "start",
      "x-goog-upload-header-content-length": String(bytes),
      ...headers,
    })
  const urlOf = async (reply) => (await reply).headers.get("x-goog-upload-url")
  const send = (to, command, offset, body, headers = {}) =>
    post(to, body, { "x-goog-upload-command": command, "x-goog-upload-offset": String(offset), ...headers })

  test("take a file larger than limits.body_mb in chunks", async () => {
    const content = noise(10_000_000)
    expect(digest(await mine.download.gemini(await mine.upload.gemini(content)))).toBe(digest(content))
  })

  test("resume, take a repeated chunk once, and show no file before the end", async () => {
    const to = await urlOf(begin(6))
    const name = new URL(to).searchParams.get("upload_id")
    await send(to, "upload", 0, "abc")
    await notFound(mine.gemini.files.get({ name }))
    expect(JSON.stringify(await collect(mine.gemini.files.list()))).not.toContain(name)
    expect((await send(to, "query", 0)).headers.get("x-goog-upload-size-received")).toBe("3")
    expect((await send(to, "upload", 4, "ef")).status).toBe(400)
    expect((await send(to, "upload", 3, "defg")).status).toBe(400)
    expect((await send(to, "finalize", 3)).status).toBe(400)
    const { file } = await (await send(to, "upload, finalize", 0, "abcdef")).json()
    expect(file.displayName).toBe("TEXT")
    expect(String(await mine.download.gemini(file))).toBe("abcdef")
  })

  test("take their URL's ticket in place of a key, for that upload alone and until its end", async () => {
    const [to, second] = [await urlOf(begin(1)), await urlOf(begin(1))]
    const statusOf = async (address, key = "") =>
      (await send(address, "upload, finalize", 0, "x", { "x-goog-api-key": key })).status
    const ticket = new URL(to).searchParams.get("ticket")
    const misplaced = second.replace(/ticket=\w+/, `ticket=${ticket}`)
    expect([await statusOf(misplaced), await statusOf(misplaced, env.other)]).toEqual([401, 404])
    expect(await statusOf(to.replace(/upload_id=\w+/, ""))).toBe(401)
    expect((await fetch(`${url}/v1beta/files${new URL(to).search}`)).status).toBe(401)
    expect([await statusOf(to), await statusOf(to)]).toEqual([200, 401])
    expect(String(await mine.download.gemini(new URL(to).searchParams.get("upload_id")))).toBe("x")
    await send(second, "cancel", 0)
    expect(await statusOf(second, env.mine)).toBe(404)
  })

  test("have a URL on our own host, with a proxy's scheme and prefix", async () => {
    const proxied = { "x-forwarded-proto": "https", "x-forwarded-host": "elsewhere.invalid" }
    const { host } = new URL(url)
    const pathWith = async (prefix) =>
      (await urlOf(begin(1, { ...proxied, "x-forwarded-prefix": prefix }))).split("?")[0]
    expect(await pathWith("/ai/")).toBe(`https://${host}/ai/llm/upload/v1beta/files`)
    expect(await pathWith("@elsewhere.invalid")).toBe(`https://${host}/llm/upload/v1beta/files`)
  })

  test("are refused at the start if they announce too much", async () => {
    expect((await begin(513 * 2 ** 20)).status).toBe(413)
  })

  test("take a name of the client's, once for each key", async () => {
    const upload = ({ gemini }, text) =>
      gemini.files.upload({
        file: new Blob([text]),
        config: { name: "my-report", mimeType: "text/plain", httpOptions: { timeout: 9000 } },
      })
    expect((await upload(mine, "mine")).name).toBe("files/my-report")
    await upload(lister, "theirs")
    await expect(upload(mine, "again")).rejects.toMatchObject({ status: 409 })
    expect(String(await mine.download.gemini("files/my-report"))).toBe("mine")
  })

  test.each(["\r\n", "\n"])("take one multipart body whose lines end with %j", async (end) => {
    const content = "--not it\r\n\r\nlast\r\n"
    const lines = [
      "--b=1",
      "Content-Type: application/json",
      "",
      '{"file":{"displayName":"n"}}',
      "--b=1",
      "Content-Type: text/csv",
      "",
      content,
    ]
    const headers = {
      "content-type": 'multipart/related; boundary="b=1"',
      "x-goog-upload-protocol": "multipart",
    }
    const { file } = await (await post(address, [...lines, "--b=1--"].join(end), headers)).json()
    expect(file).toMatchObject({ displayName: "n", mimeType: "text/csv" })
    expect(String(await mine.download.gemini(file))).toBe(content)
    expect(await (await post(address, lines.join(end), headers)).text()).toMatch(/closing boundary/)
  })
})
