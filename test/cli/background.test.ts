import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, describe, expect, test } from "vitest"
import { isRunning, scripted } from "../support/engine.js"
import { freePort, installProgram, scratchFolder } from "../support/processes.js"
import { chatAnswer, scriptedProvider, sse } from "../support/provider.js"
import { dragoman, run } from "../support/server.js"

const provider = await scriptedProvider()
const home = scratchFolder()
const url = `http://127.0.0.1:${await freePort()}`
const envFile = (providerKey) =>
  writeFileSync(
    join(home, ".env"),
    `\ufeff# Keys\r\nexport ADMIN="admin-key"\r\nUSER_KEY = user-key\r\nP_KEY=${providerKey}`,
  )
envFile("first")
writeFileSync(
  join(home, "dragoman.toml"),
  `server = { port = ${new URL(url).port}, small_model = "tiny", allowed_origins = ["*"], retries = 0 }
keys = [{ name = "user", key_env = "USER_KEY" }, { name = "admin", key_env = "ADMIN", admin = true }]
providers.p = { protocol = "openai-chat", base_url = "${provider.url}/v1", api_key_env = "P_KEY" }
models.cloud = { provider = "p", context = 100000, aliases = ["claude-*"] }
models.tiny = { gguf = '${await scripted(["Local"])}', context = 4096, gpu_layers = 0 }`,
)
const cli = (args, options = {}) => run(args, { home, ...options })
const post = (path, body, headers) =>
  fetch(url + path, { method: "POST", body: JSON.stringify(body), headers })
const as = (key) => ({ authorization: `Bearer ${key}` })

const detached = await cli(["serve", "--detach", "--context", "512", "--threads", "1"])
const { pid } = await (await fetch(`${url}/admin/status`, { headers: as("admin-key") })).json()
afterAll(() => isRunning(pid) && process.kill(pid, "SIGKILL"))

describe("a detached server", () => {
  test("outlives its command, logs to a file, and is not started twice", async () => {
    expect([detached.code, detached.output]).toEqual([0, expect.stringContaining(`listening on ${url}`)])
    expect((await cli(["serve", "--detach"])).output).toContain("already running")
    expect(readFileSync(join(home, "server.log"), "utf8")).toContain("listening")
  })

  test("prints a client's settings, with every model and the small one, and loads nothing", async () => {
    const { stdout } = await cli(["launch", "claude", "--print", "--model", "tiny"])
    expect(stdout).toMatch(
      /HAIKU_MODEL\W+tiny.*CONTEXT_TOKENS\W+512.*"tiny".*512 tokens.*"cloud".*100,000 tokens/s,
    )
    expect((await cli(["ps"])).stdout).toContain("No local model is loaded")
  })

  test("gives Haiku's requests to the small model, which ps shows and stop unloads", async () => {
    const ask = { model: "claude-haiku-4-5", max_tokens: 9, messages: [{ role: "user", content: "Hi" }] }
    expect((await post("/v1/messages", ask, as("user-key"))).headers.get("x-dragoman-backend")).toBe(
      "local/tiny",
    )
    expect((await cli(["ps"])).stdout).toMatch(/tiny +loaded +CPU, 1 thread .* 512 +0 running/)
    expect((await cli(["stop", "tiyn"])).output).toContain('Did you mean "tiny"?')
    expect((await cli(["stop", "tiny"])).stdout).toBe("Unloaded tiny.\n")
    expect((await (await fetch(`${url}/api/ps`, { headers: as("user-key") })).json()).models).toEqual([])
  })

  test("run puts a pipe before the prompt, and prints the answer alone", async () => {
    provider.reply = (response) => response.end(chatAnswer("Four\x1b"))
    expect(await cli(["run", "cloud", "Add", "them"], { input: "2 2\n" })).toMatchObject({
      code: 0,
      output: "Four\x1b\n",
    })
    expect(provider.requests.at(-1).body.messages).toEqual([{ role: "user", content: "2 2\n\nAdd them" }])
  })

  test("run fails if the answer breaks off", async () => {
    provider.reply = (response) => response.end(sse({ choices: [{ index: 0, delta: { content: "Half" } }] }))
    expect(await cli(["run", "cloud", "Hi"])).toMatchObject({ code: 1, stdout: "Half\n" })
  })

  test("takes a new key from .env without a restart, and keeps .env from a client", async () => {
    envFile("second")
    provider.reply = (response) => response.end(chatAnswer())
    const ask = () =>
      post("/api/chat", { messages: [{ role: "user", content: "Hi" }] }, as("user-key")).then((reply) =>
        reply.text(),
      )
    await expect
      .poll(() => ask().then(() => provider.requests.at(-1).headers.authorization))
      .toBe("Bearer second")
    const PATH = scratchFolder()
    installProgram(PATH, "pi", "console.log(JSON.stringify(process.env))")
    const { DRAGOMAN_API_KEY, P_KEY, ADMIN } = JSON.parse(
      (await cli(["launch", "pi"], { env: { PATH } })).stdout,
    )
    expect([DRAGOMAN_API_KEY, P_KEY, ADMIN]).toEqual(["user-key", undefined, undefined])
  })

  test("launch passes arguments and the exit code on, and takes no program from the working directory", async () => {
    const [PATH, cwd] = [scratchFolder(), scratchFolder()]
    installProgram(PATH, "pi", "console.log(JSON.stringify(process.argv.slice(-2))); process.exit(7)")
    installProgram(cwd, "pi", "process.exit(8)")
    const words = ["two words", '{"a":"b c"}']
    const { code, stdout } = await cli(["launch", "pi", "--", ...words], { env: { PATH }, cwd })
    expect([code, stdout]).toEqual([7, `${JSON.stringify(words)}\n`])
  })

  test.each(["/admin/stop", "/admin/unload", "/api/pull"])(
    "refuses %s to a web page and to all but an admin",
    async (path) => {
      const tries = [
        {},
        as("user-key"),
        { ...as("admin-key"), origin: "https://page.example" },
        { ...as("admin-key"), origin: url },
      ]
      const replies = await Promise.all(tries.map((headers) => post(path, { model: "tiny" }, headers)))
      expect(replies.map(({ status }) => status)).toEqual([401, 403, 403, 403])
      expect((await fetch(url + path, { headers: as("admin-key") })).status).toBe(404)
    },
  )

  test("has ended when stop returns", async () => {
    expect((await cli(["stop"])).stdout).toContain("Stopped")
    expect([isRunning(pid), (await cli(["ps"])).code]).toEqual([false, 1])
  })
})

describe.concurrent("commands", () => {
  test("run starts a server of its own if none is running", async () => {
    expect(await run(["run", await scripted(["Alone"]), "Hi"])).toMatchObject({ code: 0, stdout: "Alone\n" })
  })

  test.each([
    [["serve", "--detach", "--port", "0", "--model", "missing.gguf"], "missing.gguf does not exist"],
    [["serve", "--context", "32k"], '--context: "32k" cannot be used'],
  ])("%j fails, and says why", async (args, reason) => {
    expect(await run(args)).toMatchObject({ code: 1, output: expect.stringContaining(reason) })
  })

  test.each(["draft", "mmproj"])("a missing file is blamed on the key that names it: %s", async (key) => {
    const home = scratchFolder()
    writeFileSync(
      join(home, "dragoman.toml"),
      `[models.m]\ngguf = '${await scripted(["Hi"])}'\n${key} = "gone.gguf"`,
    )
    const { code, output } = await run(["serve", "--port", "0"], { home })
    expect([code, output]).toEqual([
      1,
      expect.stringContaining(`models.m.${key}: ${join(home, "gone.gguf")} does not`),
    ])
  })

  test("a closed pipe ends a command quietly", async () => {
    const program = dragoman(["cache"])
    program.child.stdout.destroy()
    expect([await program.exited, program.output]).toEqual([0, ""])
  })

  test("a dragoman.toml in the working directory gets a note, and a bad line of .env its number", async () => {
    expect(
      (await run(["usage"], { cwd: home, env: { DRAGOMAN_PORT: `${await freePort()}` } })).output,
    ).toContain("--config dragoman.toml")
    const other = scratchFolder()
    writeFileSync(join(other, ".env"), "A=1\nsk-secret\n")
    expect((await run(["list"], { home: other })).output).toBe(
      `dragoman: ${join(other, ".env")}: line 2: expected NAME=value\n`,
    )
  })
})
