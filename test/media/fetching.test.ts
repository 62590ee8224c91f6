import { once } from "node:events"
import { createServer } from "node:http"
import { Readable } from "node:stream"
import { pathToFileURL } from "node:url"
import { getRequestListener } from "@hono/node-server"
import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest"
import { Losses } from "../../adapters/internal/losses.js"
import { parseConfig } from "../../src/config/config.js"
import { engineMediaRules } from "../../src/engine/prompt/image-file.js"
import { Router } from "../../src/gateway/routing/router.js"
import { createHttpApp } from "../../src/http/app.js"
import { cachedTools } from "../../src/media/node/cached-tools.js"
import { ConverterPool } from "../../src/media/node/converter-pool.js"
import { download } from "../../src/media/node/download.js"
import { realNetwork } from "../../src/media/node/network.js"
import { prepareMedia } from "../../src/media/prepare.js"
import { fetchTransport } from "../../src/providers/fetch-transport.js"
import { MemoryStore } from "../../src/storage/memory-store.js"
import { retentionOf } from "../../src/storage/retention.js"
import { anthropic, openai } from "../support/clients.js"
import { pdf, written } from "../support/documents.js"
import { answerAny } from "../support/held.js"
import { drawing } from "../support/pictures.js"
import { CLI } from "../support/processes.js"
import { listen, scriptedProvider, TURNS } from "../support/provider.js"

// The guard is tested only on this network, which is a table in memory. Nothing here dials the addresses that it names.

const [PUBLIC, OWN] = ["93.184.215.14", "93.184.215.99"]
const [RED, BLUE] = [drawing("red circle"), drawing("blue square")]
let pages = {}
let names = {}
let dialled = []
const network = {
  resolve: async (name) => (name in names ? names[name]() : [PUBLIC]),
  ownAddresses: () => [OWN],
  async get(url, address, signal) {
    dialled.push({ url: url.href, address, signal })
    const page = pages[url.pathname] ?? { statusCode: 404 }
    const { statusCode = 200, headers = {}, body = [] } = Buffer.isBuffer(page) ? { body: [page] } : page
    return Object.assign(Readable.from(body), { statusCode, headers })
  },
}
beforeEach(() => {
  pages = { "/red.png": RED }
  names = {}
  dialled = []
})
const redirect = (location) => ({ statusCode: 302, headers: { location } })
const get = (url, signal = new AbortController().signal) => download(url, network, signal)
const NOT_PUBLIC = { obstacle: expect.stringContaining("no public address") }

describe("the guard", () => {
  test.each(
    `0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 168.63.129.16 169.254.169.254 172.31.255.255 192.0.0.192 192.168.1.1 198.19.0.1
    224.0.0.1 255.255.255.255 ${OWN} :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 ::ffff:a9fe:a9fe 64:ff9b::a00:1 100::1 2001::1
    2001:db8::1 2002:a00:1::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1`.split(/\s+/),
  )("refuses %s, written out, resolved or redirected to", async (address) => {
    const literal = `http://${address.includes(":") ? `[${address}]` : address}/red.png`
    names["inner.test"] = () => [address]
    for (const url of [literal, "https://inner.test/red.png"]) {
      pages["/away"] = redirect(url)
      expect([await get(url), await get("https://site.test/away")]).toEqual([NOT_PUBLIC, NOT_PUBLIC])
    }
    expect(dialled.map(({ url }) => url)).toEqual(Array(2).fill("https://site.test/away"))
  })

  test.each(["2130706433", "0x7f.1", "017700000001", "127.1", "①②⑦.0.0.1"])(
    "reads %s as loopback",
    async (host) => {
      expect([await get(`http://${host}/red.png`), dialled]).toEqual([NOT_PUBLIC, []])
    },
  )

  test("connects to the public address that it checked, and checks a name again at each redirect", async () => {
    const answers = [["10.0.0.1", "2606:2800:21f::1"], ["127.0.0.1"]]
    names["site.test"] = () => answers.shift()
    pages["/away"] = redirect("/red.png")
    expect(await get("https://site.test/away")).toEqual(NOT_PUBLIC)
    expect(dialled).toMatchObject([{ address: "2606:2800:21f::1" }])
  })

  function* endless() {
    for (const chunk = Buffer.alloc(1e6); ; ) yield chunk
  }

  test.each([
    ["another scheme", redirect("file:///etc/hostname"), "not http"],
    ["credentials", redirect("https://me:secret@site.test/red.png"), "password"],
    ["a loop", redirect("/page"), "more than 5 times"],
    ["an error", { statusCode: 403 }, "status 403"],
    ["an endless body", { body: endless() }, "over 20 MB"],
    ["a stated length", { headers: { "content-length": "30000000" }, body: [RED] }, "over 20 MB"],
    ["compression", { headers: { "content-encoding": "gzip" }, body: [RED] }, "compressed"],
    ["an empty body", { body: [] }, "holds nothing"],
  ])("refuses %s, and closes the connection", async (_, page, reason) => {
    pages["/page"] = page
    expect(await get("https://site.test/page")).toEqual({ obstacle: expect.stringContaining(reason) })
    expect(dialled.at(-1).signal.aborted).toBe(true)
  })

  test("gives up after 20 seconds, and at once when the client leaves", async () => {
    vi.useFakeTimers()
    onTestFinished(() => void vi.useRealTimers())
    names["slow.test"] = () => new Promise(() => {})
    const client = new AbortController()
    const [waiting, left] = [get("https://slow.test/"), get("https://slow.test/", client.signal)]
    client.abort(new Error("Gone"))
    await expect(left).rejects.toThrow("Gone")
    await vi.advanceTimersByTimeAsync(20_000)
    expect(await waiting).toEqual({ obstacle: expect.stringContaining("over 20 seconds") })
  })
})

describe("the transport, on loopback", () => {
  const { signal } = new AbortController()

  test("asks the given address for the URL's host, and sends nothing of the client's", async () => {
    let seen
    const { port } = new URL(
      await listen((request, response) => {
        seen = request
        response.writeHead(302, { location: "/other" }).end()
      }),
    )
    const reply = await realNetwork(() => undefined).get(
      new URL(`http://localhost:${port}/a?b#c`),
      "127.0.0.1",
      signal,
    )
    expect([reply.statusCode, seen.url, seen.headers.host]).toEqual([302, "/a?b", `localhost:${port}`])
    expect(Object.keys(seen.headers).sort()).toEqual([
      "accept",
      "accept-encoding",
      "connection",
      "host",
      "user-agent",
    ])
  })

  test("asks a proxy for a tunnel to that address, so the proxy resolves no name", async () => {
    const proxy = createServer().listen(0, "127.0.0.1")
    onTestFinished(() => void proxy.close())
    await once(proxy, "listening")
    const { port } = proxy.address()
    const reply = realNetwork(() => `http://127.0.0.1:${port}`).get(
      new URL(`https://localhost:${port}/a`),
      "127.0.0.1",
      signal,
    )
    const [request, socket] = await once(proxy, "connect")
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n")
    expect([request.url, (await reply).statusCode]).toEqual([`127.0.0.1:${port}`, 403])
  })
})

describe("with [media] fetch", async () => {
  const provider = await scriptedProvider()
  provider.reply = (response, request) =>
    request.path === "/api/chat" ? response.end(TURNS.ollama) : answerAny(response, request)
  const toml = `
    media = { fetch = true }
    keys = [{ name = "a", key_env = "A" }, { name = "b", key_env = "B" }]
    providers.ollama = { preset = "ollama", base_url = "${provider.url}" }
    providers.lmstudio = { preset = "lmstudio", base_url = "${provider.url}/v1" }
    providers.claude = { protocol = "anthropic", base_url = "${provider.url}" }
    providers.cloud = { protocol = "anthropic", base_url = "${provider.url}", quirks = { fetches_urls = false } }`
  const config = parseConfig(toml, "config", { A: "dummy", B: "another" })
  const tools = cachedTools(new ConverterPool(new URL("converter.mjs", pathToFileURL(CLI))), network)
  const router = new Router(config, fetchTransport, new Map())
  const app = createHttpApp({
    config,
    router,
    store: new MemoryStore(retentionOf(config.server)),
    media: tools,
  })
  const url = await listen(getRequestListener(app.fetch, { overrideGlobalObjects: false }))

  const linked = (path, type = "image") => ({
    type,
    source: { type: "url", url: `https://site.test${path}` },
  })
  const ask = (model, content, later = [], apiKey = "dummy") =>
    anthropic(url, { apiKey }).messages.create({
      model,
      max_tokens: 20,
      messages: [{ role: "user", content }, ...later],
    })
  const NEXT_TURN = [
    { role: "assistant", content: "A shape." },
    { role: "user", content: "Which?" },
  ]

  test.each(["ollama/m", "lmstudio/m", "cloud/m"])("%s gets the image behind a URL", async (model) => {
    const content = [{ type: "image_url", image_url: { url: "https://site.test/red.png" } }]
    await openai(url).chat.completions.create({ model, messages: [{ role: "user", content }] })
    expect(provider.last.text).toContain(RED.toString("base64"))
  })

  test("so does the engine, but nothing is fetched for a model with no projector", async () => {
    const part = { type: "media", kind: "image", source: linked("/red.png").source }
    const request = { messages: [{ role: "user", parts: [part], path: "messages[0]" }] }
    const context = { caller: { id: "" }, signal: new AbortController().signal, losses: new Losses() }
    const prepare = (sees) => prepareMedia(request, engineMediaRules(sees), { tools, fetches: true }, context)
    expect([await prepare(false), dialled]).toEqual([request, []])
    expect((await prepare(true)).messages[0].parts).toMatchObject([
      { source: { data: RED.toString("base64") } },
    ])
    expect(context.losses.list()).toEqual([
      { path: "messages[0].image", action: "ignored", code: "converted-media" },
    ])
  })

  test("a model that fetches for itself gets the URL", async () => {
    await ask("claude/m", [linked("/red.png")])
    expect([provider.last.text, dialled]).toEqual([expect.stringContaining("https://site.test/red.png"), []])
  })

  test("a fetched PDF becomes text, and fetched text is decoded", async () => {
    pages["/tides"] = pdf([written("The tide turns at 6:14.")])
    pages["/note"] = {
      headers: { "content-type": "text/plain; charset=latin1" },
      body: [Buffer.from("Zürich", "latin1")],
    }
    await ask("ollama/m", [linked("/tides", "document"), linked("/note", "document")])
    expect(provider.last.text).toMatch(/tide turns at 6:14.*Zürich/)
  })

  test.each([
    ["image", "/login"],
    ["document", "/login.pdf"],
  ])("a web page in place of an %s is refused", async (type, path) => {
    pages[path] = { headers: { "content-type": "text/html" }, body: [Buffer.from("<p>Sign in")] }
    await expect(ask("ollama/m", [linked(path, type)])).rejects.toThrow(/400.*of the expected type/)
  })

  test("an old turn keeps what its key fetched, and a new turn or another key fetches again", async () => {
    pages["/camera"] = RED
    await ask("ollama/m", [linked("/camera")])
    pages["/camera"] = BLUE
    const shown = () => provider.last.body.messages[0].images
    await ask("ollama/m", [linked("/camera")], NEXT_TURN)
    expect(shown()).toEqual([RED.toString("base64")])
    await ask("ollama/m", [linked("/camera")], NEXT_TURN, "another")
    expect(shown()).toEqual([BLUE.toString("base64")])
    await ask("ollama/m", [linked("/camera")])
    expect(shown()).toEqual([BLUE.toString("base64")])
  })

  test("a dead URL is a 400, and in later turns a placeholder that costs no fetch", async () => {
    await expect(ask("ollama/m", [linked("/gone")])).rejects.toThrow(/400.*status 404/)
    await ask("ollama/m", [linked("/gone")], NEXT_TURN)
    expect([provider.last.text, dialled.length]).toEqual([expect.stringContaining("image omitted"), 1])
  })

  test("of over 100 URLs the oldest are left out", async () => {
    const many = Array.from({ length: 101 }, (_, at) => linked(`/red.png?${at}`))
    await ask("ollama/m", many, NEXT_TURN)
    expect(provider.last.body.messages[0].images).toHaveLength(100)
    expect(dialled.map(({ url }) => url)).not.toContain("https://site.test/red.png?0")
  })
})
