import { readFileSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { findGguf, ggufModels } from "../../src/models/gguf-files.js"
import { scripted, user } from "../support/engine.js"
import { ollamaModel, scriptedHub, writeTree } from "../support/hub.js"
import { ON_WINDOWS, scratchFolder } from "../support/processes.js"
import { listen } from "../support/provider.js"
import { dragoman, run, serve } from "../support/server.js"

const modelSaying = async (text, options) => readFileSync(await scripted([text], options))
const gguf = await modelSaying("Here")

const HOME = scratchFolder()
const CACHE = ".cache/huggingface/hub/models--o--cached"
const LIBRARY = "registry.ollama.ai/library"
writeTree(HOME, {
  ...ollamaModel(`${LIBRARY}/plain/latest`, { projector: "other", model: gguf }),
  ...ollamaModel(`${LIBRARY}/seeing/4b`, {
    model: await modelSaying("", { metadata: { "llama.vision.block_count": 2 } }),
  }),
  ...ollamaModel(`${LIBRARY}/odd/latest`, { model: gguf.subarray(0, -2000) }),
  ...ollamaModel("registry.ollama.ai/me/mlx/latest", { tensor: "other" }),
  ".lmstudio/models/o/studio/s-UD-Q6_K_XL.gguf": gguf,
  ".lmstudio/models/o/studio/mmproj-F16.gguf": gguf,
  ".lmstudio/models/o/studio/s-Q8_0-00001-of-00002.gguf": gguf,
  [`${CACHE}/refs/main`]: "abc",
  [`${CACHE}/blobs/1`]: gguf,
  [`${CACHE}/snapshots/abc/README.md`]: "",
  "eyes.gguf": await modelSaying("", { metadata: { "general.type": "mmproj" } }),
})
// On Windows a link takes a privilege, so Hugging Face's own client puts the file itself there.
if (ON_WINDOWS) writeTree(HOME, { [`${CACHE}/snapshots/abc/c-Q4_K_M.gguf`]: gguf })
else {
  symlinkSync("../../blobs/1", join(HOME, CACHE, "snapshots/abc/c-Q4_K_M.gguf"))
  symlinkSync("../../blobs/gone", join(HOME, CACHE, "snapshots/abc/c-Q2_K.gguf"))
}

const hub = await scriptedHub({ "o/m": { "m-Q4_K_M.gguf": gguf } })
const env = { HOME, HF_ENDPOINT: hub.url }
const linesOf = (stdout) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => line.replace(/^ *(\d+ \w?B)? */, ""))
const answerOf = async (server, model) =>
  (await server.json("/api/chat", { model, stream: false, messages: [user("Hi")] })).body.message?.content

describe.concurrent("other programs' models", () => {
  test("are listed, without companions, halves and broken links", async () => {
    expect(linesOf((await run(["list"], { env })).stdout)).toEqual([
      "ollama:odd  (in Ollama's folder)",
      "ollama:plain  (in Ollama's folder)",
      "ollama:seeing:4b  (needs Ollama's own patches)",
      "ollama:me/mlx  (has no GGUF file, so only Ollama can run it)",
      "hf:o/cached:Q4_K_M  (in Hugging Face's folder)",
      "hf:o/studio:UD-Q6_K_XL  (in LM Studio's folder)",
    ])
  })

  test.each([
    [
      ["pull", "hf:o/studio:UD-Q6_K_XL"],
      0,
      `(in LM Studio's folder)\nIt reads images with ${join(HOME, ".lmstudio")}`,
    ],
    [["pull", "hf:o/cached"], 0, `Ready: ${join(HOME, CACHE, "snapshots/abc/c-Q4_K_M.gguf")}`],
    [["pull", "hf:o/studio:Q6_K"], 1, "the hub refused o/studio"],
    [["pull", "ollama:plian"], 1, 'Did you mean "plain"?'],
    [["pull", "ollama:../../plain"], 1, "Ollama has no model"],
    [["rm", "ollama:plain"], 1, "which Dragoman never changes"],
    [["serve", "--port", "0", "--model", "ollama:odd"], 1, "Ollama's own patches"],
    [["serve", "--port", "0", "--model", join(HOME, "eyes.gguf")], 1, "is a vision projector"],
  ])("%j", async (args, code, text) => {
    expect(await run(args, { env })).toMatchObject({ code, output: expect.stringContaining(text) })
  })
})

test.each([
  [
    ["mtp-m-Q4_K_M.gguf", "eagle3-m-Q4_K_M.gguf", "dflash-m-Q8_0.gguf", "model-Q4_K_M.gguf"],
    "model-Q4_K_M.gguf",
  ],
  [["MTP/m-Q8_0.gguf", "m-Q8_0-MTP.gguf", "m-draft-Q4_K_M.gguf", "model-Q5_K_M.gguf"], "model-Q5_K_M.gguf"],
  [["m-MTP-Q4_K_M.gguf", "mmproj-F16.gguf"], "m-MTP-Q4_K_M.gguf"],
  [["m-Q4_K_M-mtp.gguf"], "m-Q4_K_M-mtp.gguf"],
])("of %j, the model is %s", (paths, expected) => {
  expect(findGguf(ggufModels(paths), undefined)).toEqual([expected])
})

describe("pull", () => {
  test("that broke off is listed as incomplete; two at once then download the rest once, and list agrees", async () => {
    const options = { home: scratchFolder(), env: { HF_ENDPOINT: hub.url } }
    hub.tamper = (response, bytes, from) =>
      from ? response.writeHead(404).end() : response.end(bytes.subarray(0, 5000))
    await run(["pull", "hf:o/m:Q4_K_M"], options)
    expect((await run(["list"], options)).stdout).toBe(
      "    5 kB  hf:o/m:Q4_K_M  (incomplete; pull it again)\n",
    )
    const held = []
    hub.tamper = (response, bytes, from) => held.push(() => response.writeHead(206).end(bytes.subarray(from)))
    const programs = [1, 2].map(() => dragoman(["pull", "hf:o/m:Q4_K_M"], options))
    await expect
      .poll(() => held.length > 0 && programs.some(({ output }) => output.includes("Waiting")))
      .toBe(true)
    held[0]()
    expect([await Promise.all(programs.map(({ exited }) => exited)), held.length]).toEqual([[0, 0], 1])
    const { stdout } = await run(["list"], options)
    for (const { output } of programs) {
      expect(output).toContain(stdout)
      expect(readFileSync(/Ready: (.*)/.exec(output)[1]).equals(gguf)).toBe(true)
    }
    hub.tamper = undefined
  })

  test("goes through HTTP_PROXY, but not on a hop to loopback", async () => {
    const proxied = []
    const HTTP_PROXY = await listen(({ url }, response) => {
      proxied.push(new URL(url).host)
      response.writeHead(307, { location: url.replace("http://hub.invalid", hub.url) }).end()
    })
    const { code } = await run(["pull", "hf:o/m"], { env: { HTTP_PROXY, HF_ENDPOINT: "http://hub.invalid" } })
    expect([code, proxied]).toEqual([0, ["hub.invalid", "hub.invalid"]])
  })

  test("through /api/pull serves a model at once and after a restart, and takes no path or other host", async () => {
    const toml = 'models.mine.gguf = "ollama:plain:latest"'
    const server = await serve(toml, { env })
    const lines = (await (await server.request("/api/pull", { model: "hf.co/o/m:latest" })).text())
      .trim()
      .split("\n")
    expect(lines.slice(-2).map((line) => JSON.parse(line))).toMatchObject([
      { completed: gguf.length },
      { status: "success" },
    ])
    expect([await answerOf(server, "mine"), await answerOf(server, "hf.co/o/m:latest")]).toEqual([
      "Here",
      "Here",
    ])
    for (const model of [
      join(HOME, "eyes.gguf"),
      `${hub.url}/o/m`,
      "other.example/o/m",
      "hf.co/../m",
      "qwen3:8b",
    ])
      expect((await server.request("/api/pull", { model })).status).toBe(400)
    await server.program.stop()
    const again = await serve(toml, { env, home: server.home })
    const names = async () => (await again.json("/api/tags")).body.models.map(({ name }) => name)
    expect(await names()).toEqual(["mine", "hf.co/o/m"])
    await fetch(`${again.url}/api/delete`, { method: "DELETE", body: '{"name":"hf.co/o/m"}' })
    expect(await names()).toEqual(["mine"])
  })
})
