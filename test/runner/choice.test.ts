import { chmodSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, test } from "vitest"
import { pulledProgram } from "../../src/models/llama-server/installed.js"
import { childIds, filler, greedy, isRunning, random, user } from "../support/engine.js"
import { randomModel, randomProjector } from "../support/models.js"
import { familyOf, freePort, NATIVE_SERVER, scratchFolder } from "../support/processes.js"
import { run, serve } from "../support/server.js"

// No model here has `engine`, so each runner is Dragoman's own choice.

const folder = scratchFolder()
const seer = await randomModel(join(folder, "seer.gguf"), { letters: true })
await randomProjector(join(folder, "mmproj.gguf"))
const mixture = await random({ architecture: "glm4moe", letters: true })
const drafter = await random({ architecture: "glm4moe", layers: 3, draftLayer: true, letters: true })

const table = (name, path, more = "") => `[models.${name}]\ngguf = '${path}'\nthreads = 1\n${more}\n`
const NAMED = `server_path = '${NATIVE_SERVER}'`
const ask = (server, model) =>
  greedy(server, { model, messages: [user(filler(200))], max_tokens: 24, logprobs: false })

/** The process of the llama-server that was started last. */
const lastServer = (server) => familyOf(childIds(server).at(-1)).at(-1)
const lastCommand = (server) =>
  readFileSync(`/proc/${lastServer(server)}/cmdline`, "utf8").replaceAll("\0", " ")

test("a projector beside a model takes the pulled llama-server, and doctor and ps say why", async () => {
  const [home, port] = [scratchFolder(), await freePort()]
  const pulled = pulledProgram(join(home, "programs"))
  mkdirSync(dirname(pulled), { recursive: true })
  symlinkSync(NATIVE_SERVER, pulled)
  const toml = `[server]\nport = ${port}\n${table("seer", seer)}${table("mixture", mixture)}`
  const server = await serve(toml, { home, args: ["--port", String(port)] })
  await ask(server, "mixture")
  for (const command of ["doctor", "ps"]) {
    const { output } = await run([command], { home })
    expect(output).toMatch(/seer.* runs on llama-server, because it has a vision projector/)
    expect(output).toMatch(/mixture.* runs on the embedded runner, because it needs nothing/)
  }
})

test("a llama-server on the path is taken, and the user's LLAMA_ARG variables do not reach it", async () => {
  const env = { PATH: dirname(NATIVE_SERVER), LLAMA_ARG_API_PREFIX: "/elsewhere" }
  const server = await serve(table("seer", seer), { env })
  expect((await ask(server, "seer")).text).toHaveLength(24)
  expect(lastCommand(server)).toContain("--mmproj")
})

test("without llama-server the model is served all the same, and the log says once what it lacks", async () => {
  const server = await serve(table("seer", seer))
  await server.edit(`${table("seer", seer)}aliases = ["other"]`)
  expect((await ask(server, "other")).text).toHaveLength(24)
  expect(
    server.program.output.match(/it cannot read images\. Run "dragoman pull llama-server"/g),
  ).toHaveLength(1)
})

test.each([
  ["reports an error", 'echo "error: no" >&2; exit 1', "error: no"],
  ["crashes", "printf loading >&2; kill -ILL $$", "error: llama-server was ended by SIGILL"],
])("a model that did not ask for llama-server is not lost to one that %s", async (_, failure, cause) => {
  const broken = join(scratchFolder(), "llama-server")
  writeFileSync(broken, `#!/bin/sh\n[ $# = 1 ] && exec '${NATIVE_SERVER}' "$1"\n${failure}\n`)
  chmodSync(broken, 0o755)
  const server = await serve(table("seer", seer, `server_path = '${broken}'`))
  expect((await ask(server, "seer")).text).toHaveLength(24)
  expect(server.program.output).toMatch(
    new RegExp(`seer runs on the embedded runner\\..*could not start: ${cause}`),
  )
})

test("on llama-server, draft layers turn on its drafting, which changes no answer", async () => {
  // Any flag at all puts the model on llama-server.
  const flagged = `${NAMED}\nserver_args = ["--metrics"]`
  const server = await serve(
    table("on", drafter, flagged) + table("off", drafter, `${flagged}\ndraft = false`),
  )
  const drafted = await ask(server, "on")
  expect(lastCommand(server)).toContain("--spec-type draft-mtp")
  expect((await ask(server, "off")).text).toBe(drafted.text)
  expect(lastCommand(server)).not.toContain("--spec-type")
})

test("a mixture is fitted by llama-server, takes flags for its experts, and answers as on the embedded runner", async () => {
  const placed = table("placed", mixture, `${NAMED}\nserver_args = ["--n-cpu-moe", "1"]`)
  const server = await serve(placed + table("embedded", mixture))
  const { text } = await ask(server, "placed")
  expect(lastCommand(server)).toMatch(/--fit on .*--n-cpu-moe 1/)
  expect(lastCommand(server)).not.toContain("--gpu-layers")
  expect((await ask(server, "embedded")).text).toBe(text)
})

test("a llama-server that dies is started again, takes no request without our key, and ends with a kill -9", async () => {
  const server = await serve(table("seer", seer, NAMED))
  const { text } = await ask(server, "seer")
  process.kill(lastServer(server), "SIGKILL")
  await expect.poll(async () => (await ask(server, "seer")).text, { timeout: 60_000 }).toBe(text)
  const [, port] = /--port (\d+)/.exec(lastCommand(server))
  expect((await fetch(`http://127.0.0.1:${port}/slots`)).status).toBe(401)
  const second = lastServer(server)
  await server.program.stop("SIGKILL")
  await expect.poll(() => isRunning(second)).toBe(false)
})
