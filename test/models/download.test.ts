import { copyFileSync, readdirSync, readFileSync, truncateSync, writeFileSync } from "node:fs"
import { basename, join } from "node:path"
import { describe, expect, test } from "vitest"
import { parseSource } from "../../src/models/source.js"
import { ModelStore } from "../../src/models/store.js"
import { dispatcherFor } from "../../src/server/dispatchers.js"
import { scripted } from "../support/engine.js"
import { scriptedHub } from "../support/hub.js"
import { freePort, scratchFolder } from "../support/processes.js"
import { llamaFiles } from "../support/safetensors.js"
import { run, serve } from "../support/server.js"

const path = await scripted(["Downloaded"])
const gguf = readFileSync(path)
const other = Buffer.concat([gguf, Buffer.from("other")])
const REPO = {
  "imatrix-Q4_K_M.gguf": other,
  "m-UD-Q4_K_M.gguf": other,
  "m-Q4_K_M.gguf": gguf,
  "big/m-Q8_0-00002-of-00002.gguf": other,
  "big/m-Q8_0-00001-of-00002.gguf": gguf,
}
const STARTER = "HuggingFaceTB/SmolLM2-135M-Instruct"

const filesUnder = (root) =>
  readdirSync(root, { recursive: true })
    .map((name) => basename(name))
    .filter((name) => name.includes("."))
    .sort()
const answerOf = async (server) =>
  (await server.json("/v1/messages", { model: "any", messages: [{ role: "user", content: "Hi" }] })).body
    .content[0].text
const nowhere = async () => ({ HF_ENDPOINT: `http://127.0.0.1:${await freePort()}` })

async function setUp(repos = { "o/m": REPO }) {
  const [hub, root] = [await scriptedHub(repos), scratchFolder()]
  const store = new ModelStore(
    root,
    { HF_ENDPOINT: `${hub.url}/`, HF_TOKEN: "token", HF_HOME: root },
    () => () => {},
    { dispatcherFor: (origin) => dispatcherFor(origin, 1000) },
  )
  return { hub, root, obtain: (source = "hf:o/m:Q4_K_M") => store.obtain(parseSource(source, ".")) }
}

describe("a download", () => {
  test.each([
    ["hf:o/m", ["default.model.json", "m-Q4_K_M.gguf"]],
    ["hf:o/m:q4_k_m", ["m-Q4_K_M.gguf", "q4_k_m.model.json"]],
    ["hf:o/m/m-UD-Q4_K_M.gguf", ["m-UD-Q4_K_M.gguf", "m-ud-q4_k_m.gguf.model.json"]],
    ["hf:o/m:Q8_0", ["m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf", "q8_0.model.json"]],
  ])("of %s takes just its files", async (source, files) => {
    const { obtain, root } = await setUp()
    expect(basename((await obtain(source)).path)).toBe(files.find((name) => name.endsWith(".gguf")))
    expect(filesUnder(root)).toEqual(files)
  })

  test("sends the token to the hub, and not to the host that it redirects to", async () => {
    const { obtain, hub } = await setUp()
    await obtain()
    expect([...new Set(hub.requests.map(({ where, token }) => `${where} ${token}`))]).toEqual([
      "hub Bearer token",
      "storage undefined",
    ])
  })

  test("that fails leaves nothing that looks whole, and the next attempt resumes it", async () => {
    const { obtain, hub, root } = await setUp()
    hub.tamper = (response, bytes, from) =>
      from ? response.writeHead(404).end() : response.end(bytes.subarray(0, 5000))
    await expect(obtain()).rejects.toThrow("HTTP 404")
    expect(filesUnder(root)).toEqual([expect.stringMatching(/\.part$/)])
    hub.tamper = undefined
    expect(readFileSync((await obtain()).path).equals(gguf)).toBe(true)
    expect(hub.requests.at(-1).range).toBe("bytes=5000-")
  })

  test("starts again if the hub ignores the range", async () => {
    const { obtain, hub } = await setUp()
    hub.tamper = (response, bytes, from) => response.end(from ? bytes : bytes.subarray(0, 5000))
    expect(readFileSync((await obtain()).path).equals(gguf)).toBe(true)
  })

  test("that arrives damaged is thrown away, and a stored file that was cut short is fetched again", async () => {
    const { obtain, hub, root } = await setUp()
    hub.tamper = (response, bytes) => response.end(Buffer.from(bytes).fill(1, 900, 999))
    await expect(obtain()).rejects.toThrow("checksum")
    expect(filesUnder(root)).toEqual([])
    hub.tamper = undefined
    truncateSync((await obtain()).path, 5000)
    expect(readFileSync((await obtain()).path).equals(gguf)).toBe(true)
  })

  test("of an architecture that cannot be imported stops before the weights", async () => {
    const { obtain, hub } = await setUp({
      "o/m": llamaFiles({ config: { architectures: ["GPT2LMHeadModel"], model_type: "gpt2" } }),
    })
    await expect(obtain("hf:o/m")).rejects.toThrow("GPT2LMHeadModel")
    expect(hub.requests.filter(({ url }) => url.includes("safetensors"))).toEqual([])
  })

  test("names the choices for a quantisation that is not there, and refuses a name that is a path", async () => {
    const { obtain } = await setUp()
    await expect(obtain("hf:o/m:Q2_K")).rejects.toThrow("m-Q8_0, m-Q4_K_M, m-UD-Q4_K_M")
    expect(() => obtain("hf:../../x")).toThrow("is not a model source")
  })
})

describe("serve, with nothing named", () => {
  test("downloads the default model with a progress bar, and then starts offline", async () => {
    const hub = await scriptedHub({ "unsloth/Qwen3.5-4B-GGUF": { "Qwen3.5-4B-Q4_K_M.gguf": gguf } })
    const first = await serve("", { env: { HF_ENDPOINT: hub.url } })
    expect(first.program.output).toMatch(
      /\(3\.4 GB\).*█+ 100% of .*Loaded Qwen3.5-4B on .*listening on http:\/\/127.0.0.1:.*Try: (curl|Invoke-RestMethod) /s,
    )
    expect(await answerOf(await serve("", { home: first.home, env: await nowhere() }))).toBe("Downloaded")
  })

  test("takes the starter where the hub refuses that, says so, and keeps only the import", async () => {
    const hub = await scriptedHub({ [STARTER]: llamaFiles() })
    const first = await serve("", { env: { HF_ENDPOINT: hub.url } })
    expect(first.program.output).toMatch(
      /cannot be used: the hub refused .*401.*too small for coding assistants.*--model.*Loaded SmolLM2/s,
    )
    expect(filesUnder(join(first.home, "models"))).toEqual([
      "SmolLM2-135M-Instruct-Q8_0.gguf",
      "default.model.json",
    ])
    expect((await serve("", { home: first.home, env: await nowhere() })).program.output).toMatch(
      /cannot be reached.*Loaded SmolLM2/s,
    )
  })

  test("takes the starter where memory is too small, without trying the default", async () => {
    const hub = await scriptedHub({ [STARTER]: llamaFiles() })
    const NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent("process.constrainedMemory=()=>2e9")}`
    const { program } = await serve("", { env: { HF_ENDPOINT: hub.url, NODE_OPTIONS } })
    expect(program.output).toMatch(/needs 5.5 GB of memory, and this machine has 2.0 GB.*Loaded SmolLM2/s)
    expect(hub.requests.filter(({ url }) => url.includes("Qwen"))).toEqual([])
  })
})

test("a model that the user named is never replaced", async () => {
  const hub = await scriptedHub({ [STARTER]: llamaFiles() })
  const { code, output } = await run(["serve", "--model", "hf:unsloth/Qwen3.5-4B-GGUF:Q4_K_M"], {
    env: { HF_ENDPOINT: hub.url },
  })
  expect([code, output, hub.requests.length]).toEqual([
    1,
    expect.stringMatching(/^dragoman: --model: the hub refused/),
    1,
  ])
})

test.each([
  ["absent", undefined, "does not exist"],
  ["a web page", "<!doctype html>".repeat(9), "a web page"],
  ["cut short", gguf.subarray(0, gguf.length / 2), "could not be loaded"],
])(
  "a model file that is %s stops start-up with the file, the key and the reason",
  async (_, content, reason) => {
    const home = scratchFolder()
    if (content) writeFileSync(join(home, "bad.gguf"), content)
    writeFileSync(join(home, "dragoman.toml"), '[models.mine]\ngguf = "bad.gguf"')
    const { code, output } = await run(["serve", "--port", "0"], { home })
    expect([code, output]).toEqual([
      1,
      expect.stringContaining(
        `dragoman: ${join(home, "dragoman.toml")}: models.mine.gguf: ${join(home, "bad.gguf")} `,
      ),
    ])
    expect(output).toContain(reason)
  },
)

test("a folder of GGUF files serves each under its own name", async () => {
  const folder = scratchFolder()
  copyFileSync(path, join(folder, "a.gguf"))
  copyFileSync(await scripted(["Second"]), join(folder, "b.gguf"))
  const server = await serve("", { args: ["--model", folder] })
  const ask = async (model) =>
    (await server.json("/v1/completions", { model, prompt: "Hi" })).body.choices[0].text
  expect([await ask("a"), await ask("b"), await ask("anything")]).toEqual([
    "Downloaded",
    "Second",
    "Downloaded",
  ])
})

test("pull, list and rm manage the store, and rm keeps a file that another name uses", async () => {
  const options = { home: scratchFolder(), env: { HF_ENDPOINT: (await scriptedHub({ "o/m": REPO })).url } }
  for (const source of ["hf:o/m", "hf:o/m:Q4_K_M"])
    expect((await run(["pull", source], options)).output).toContain("Ready: ")
  expect((await run(["rm", "m"], options)).output).toContain("names several models")
  await run(["rm", "hf:o/m"], options)
  expect((await run(["list"], options)).output).toMatch(/^ +\d+ MB {2}hf:o\/m:Q4_K_M\n$/)
  await run(["rm", "m"], options)
  expect(filesUnder(options.home)).toEqual([])
})
