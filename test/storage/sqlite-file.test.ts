import { execFileSync } from "node:child_process"
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "@photostructure/sqlite"
import { describe, expect, test } from "vitest"
import { FileStore } from "../../src/storage/files/file-store.js"
import { user } from "../support/engine.js"
import { ON_WINDOWS, scratchFolder } from "../support/processes.js"
import { chatAnswer, providersToml, scriptedProvider } from "../support/provider.js"
import { run, serve } from "../support/server.js"

const provider = await scriptedProvider()
provider.reply = chatAnswer()
const TOML = providersToml(provider.url)

async function ask(server, stream = false) {
  const reply = await server.request("/v1/chat/completions", {
    model: "openai-chat/m",
    messages: [user("Hi")],
    stream,
  })
  expect(await reply.text()).toContain(stream ? "[DONE]" : "Hello")
}

async function usageIn(home) {
  const { usage } = JSON.parse((await run(["usage", "--json"], { home })).stdout)
  const sumOf = (figure) => usage.reduce((sum, row) => sum + row[figure], 0)
  return { requests: sumOf("requests"), output_tokens: sumOf("output_tokens") }
}

test("a server that is killed has lost the usage of no reply that a client received", async () => {
  const server = await serve(TOML)
  await Promise.all(Array.from({ length: 40 }, (_, at) => ask(server, at % 2 === 0)))
  await server.program.stop("SIGKILL")
  expect(await usageIn(server.home)).toEqual({ requests: 40, output_tokens: 280 })
})

test("a key's limits hold across a kill", async () => {
  const keyTable = (name, limit) => `[[keys]]\nname = "${name}"\nkey_env = "${name}"\n${limit}\n`
  const toml =
    TOML + keyTable("thrifty", "tokens_per_day = 15") + keyTable("hasty", "requests_per_minute = 1")
  const options = { home: scratchFolder(), env: { thrifty: "a", hasty: "b" } }
  const body = { model: "openai-chat/m", messages: [user("Hi")] }
  for (const status of [200, 429]) {
    const server = await serve(toml, options)
    for (const key of ["a", "b"])
      expect((await server.json(`/v1/chat/completions?key=${key}`, body)).status).toBe(status)
    await server.program.stop("SIGKILL")
  }
})

test("usage that meets a short write counts once, when there is room again", async ({ skip }) => {
  skip(process.platform !== "linux", "Only Linux can limit the files of a process that is already running")
  const server = await serve(TOML)
  const limitFiles = (bytes) =>
    execFileSync("prlimit", ["--pid", `${server.program.child.pid}`, `--fsize=${bytes}:`])
  await ask(server)
  limitFiles(statSync(join(server.home, "dragoman.db-wal")).size + 1000)
  for (let sent = 0; sent < 3; sent++) await ask(server)
  await expect
    .poll(() => server.program.output)
    .toContain("The usage is kept in memory until it can be saved")
  limitFiles("unlimited")
  await ask(server)
  // The answer shows that the server has finished with the last request.
  await server.request("/health")
  await server.program.stop("SIGKILL")
  expect(await usageIn(server.home)).toEqual({ requests: 5, output_tokens: 35 })
})

test("only its owner may read the database or its log", async ({ skip }) => {
  skip(ON_WINDOWS, "A file on Windows has no mode, and inherits its folder's permissions")
  const { home } = await serve(TOML)
  const modes = ["", "-wal", "-shm"].map(
    (ending) => statSync(join(home, `dragoman.db${ending}`)).mode & 0o777,
  )
  expect(modes).toEqual([0o600, 0o600, 0o600])
})

test("deleted and expired text leaves the file, which shrinks", async () => {
  const home = scratchFolder()
  const store = await FileStore.open(home, expect.unreachable)
  await store.records.write("old", "expired ".repeat(200_000), "me")
  await store.retain({ lifetimeMs: 0, maxBytes: 1e9 })
  await store.retain({ lifetimeMs: 1e6, maxBytes: 1e9 })
  for (const word of ["deleted", "remains"]) await store.records.write(word, word, "me")
  await store.records.delete("deleted")
  await store.close()
  const text = readdirSync(home)
    .map((name) => readFileSync(join(home, name), "latin1"))
    .join("")
  expect(text.match(/expired|deleted|remains/g)).toEqual(["remains"])
  expect(text.length).toBeLessThan(200_000)
})

describe("a file that cannot be used stops the start, and stays as it is", () => {
  async function fromLaterRelease(path, home) {
    await (await FileStore.open(home, expect.unreachable)).close()
    const database = new DatabaseSync(path)
    database.exec("INSERT INTO dragoman_schema VALUES (99)")
    database.close()
  }
  const holding = (text) => (path) => writeFileSync(path, text)

  test.each([
    ["dragoman.db", "file is not a database", holding("Not a database. ".repeat(100))],
    ["dragoman.db", "its schema has version 99", fromLaterRelease],
    ["keys.json", "it is damaged", holding("")],
    ["keys.json", "it is damaged", holding('{"version":1,"keys":[{"name":"a"}]}')],
  ])("%s: %s", async (name, reason, make) => {
    const home = scratchFolder()
    const path = join(home, name)
    await make(path, home)
    const before = readFileSync(path)
    writeFileSync(join(home, "dragoman.toml"), TOML)
    const { code, output } = await run(["serve", "--port", "0"], { home })
    expect([code, output]).toEqual([1, expect.stringContaining(`${path} cannot be`)])
    expect(output).toContain(reason)
    expect(readFileSync(path).equals(before)).toBe(true)
  })

  test("and the files of an earlier release are not removed", async () => {
    const home = scratchFolder()
    const usageFile = join(home, "usage", "2027-01-01.jsonl")
    for (const folder of ["usage", "dragoman.db"]) mkdirSync(join(home, folder))
    writeFileSync(usageFile, "{}")
    await expect(FileStore.open(home, expect.unreachable)).rejects.toThrow("dragoman.db cannot be used")
    expect(existsSync(usageFile)).toBe(true)
  })
})
