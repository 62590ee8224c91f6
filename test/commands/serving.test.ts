import { existsSync, realpathSync, writeFileSync } from "node:fs"
import { delimiter, join } from "node:path"
import { describe, expect, test, vi } from "vitest"
import { openai } from "../support/clients.js"
import { askCommand, COMMAND_SERVER, commandToml, loadedModels } from "../support/commands.js"
import { isRunning, modelsToml, scripted, user } from "../support/engine.js"
import { installProgram, scratchFolder } from "../support/processes.js"
import { run, serve } from "../support/server.js"

const gguf = await scripted(["Embedded"])

describe("a model with a command", async () => {
  const home = scratchFolder()
  writeFileSync(join(home, ".env"), "FILE_SECRET=from-the-file\nLOGIN_TOKEN=login-token-123")
  const TOML = [
    '[providers.cloud]\npreset = "deepseek"\napi_key_env = "CLOUD_KEY"\n',
    commandToml(
      "m",
      ["--model", "some/model", "--note", "$HOME; {a: 1}"],
      'memory_gb = 0\npass_env = ["LOGIN_TOKEN"]',
    ),
    commandToml("files", ["--weights={gguf}", "--mmproj", "{mmproj}"], `gguf = '${gguf}'`),
    commandToml("broken", ["--fail", "no such tensor"], 'pass_env = ["LOGIN_TOKEN"]\nmemory_gb = 0'),
    commandToml("slow", ["--loading-polls", "1e9"], "start_timeout = 0.2\nmemory_gb = 0"),
    '[models.absent]\ncommand = ["no-such-program", "{port}"]\nmemory_gb = 0\n',
    `[models.variable]\ncommand = ${JSON.stringify([process.execPath, COMMAND_SERVER])}`,
    'env = { SERVER_PORT = "{port}" }\nmemory_gb = 0\n',
  ].join("\n")
  const env = {
    CLOUD_KEY: "sk-cloud",
    OPENAI_API_KEY: "sk-unused",
    DRAGOMAN_TUNNEL_TOKEN: "token",
    CUDA_DEVICE: "1",
    LLAMA_ARG_HOST: "0.0.0.0",
  }
  const server = await serve(TOML, { home, env })

  test("is started by its first request, and not by start-up, a listing or an estimate", async () => {
    await server.json("/v1/models")
    expect(
      (await server.json("/v1/messages/count_tokens", { model: "m", messages: [user("Hi")] })).status,
    ).toBe(200)
    expect(await loadedModels(server)).toEqual([])
    const [first, second] = await Promise.all([askCommand(server, "m"), askCommand(server, "m")])
    expect([first.pid, await loadedModels(server)]).toEqual([second.pid, ["m"]])
    expect((await server.json("/v1/models/m")).body).toMatchObject({
      owned_by: "local",
      meta: { n_ctx: 777 },
    })
    expect((await run(["ps", "--url", server.url])).stdout).toMatch(/^m +loaded +node +777 +0 running/m)
    expect((await server.json("/inspector/overview")).body.models[0]).toMatchObject({
      name: "m",
      contextSize: 777,
      local: { state: "loaded", device: "node" },
    })
  })

  test("gets its words unchanged, in the configuration's folder, with no secret that it was not passed", async () => {
    const { args, cwd, env: seen } = await askCommand(server, "m")
    expect([args.at(-1), realpathSync(cwd)]).toEqual(["$HOME; {a: 1}", realpathSync(home)])
    expect(seen).toMatchObject({ CUDA_DEVICE: "1", LOGIN_TOKEN: "login-token-123" })
    for (const name of [
      "CLOUD_KEY",
      "OPENAI_API_KEY",
      "DRAGOMAN_TUNNEL_TOKEN",
      "FILE_SECRET",
      "LLAMA_ARG_HOST",
    ])
      expect(seen).not.toHaveProperty(name)
  })

  test("serves a provider's other routes, and has a refused request repaired", async () => {
    const client = openai(server.url)
    const vectors = await client.embeddings.create({ model: "m", input: "Hi", encoding_format: "float" })
    expect(vectors.data[0].embedding.map((value) => value.toFixed(1))).toEqual(["0.6", "0.8"])
    const ranking = await server.json("/v1/rerank", { model: "m", query: "a", documents: ["b"] })
    expect(ranking.body.results).toMatchObject([{ index: 0, relevance_score: 0.5 }])
    const speech = await client.audio.speech.create({ model: "m", input: "Hello", voice: "alloy" })
    expect(await speech.json()).toEqual({ spoken: "Hello" })
    expect((await askCommand(server, "m", { logit_bias: { 1: 1 } })).body).not.toHaveProperty("logit_bias")
    expect((await server.json("/admin/status")).body.models).toMatchObject([{ running: 0, queued: 0 }])
  })

  test("may take its port from a variable, and its file from gguf", async () => {
    expect((await askCommand(server, "variable")).env.SERVER_PORT).toMatch(/^\d+$/)
    expect((await askCommand(server, "files")).args.slice(2)).toEqual([`--weights=${gguf}`])
  })

  test.each([
    [
      "broken",
      /could not start: .* exited with code 3\. .*broken\.log:\nreading the weights\nno such tensor \[key\]$/,
    ],
    ["slow", /did not answer on port \d+ within 0.2 s \(start_timeout\)/],
    ["absent", /the program no-such-program is not found\. Install it/],
  ])("that is %s fails with the cause", async (model, reason) => {
    await expect(askCommand(server, model)).rejects.toThrow(reason)
  })

  test("stays up through an edit of its aliases, and is replaced after one of its command", async () => {
    const { pid } = await askCommand(server, "m")
    await server.edit(TOML.replace("memory_gb", 'aliases = ["other"]\nmemory_gb'))
    expect((await askCommand(server, "other")).pid).toBe(pid)
    await server.edit(TOML.replace("some/model", "another/model"))
    expect([(await askCommand(server, "m")).body.model, isRunning(pid)]).toEqual(["another/model", false])
  })

  test("is checked by doctor, which starts nothing", async () => {
    writeFileSync(
      join(home, "dragoman.toml"),
      TOML + commandToml("lacking", ["{gguf}"], 'gguf = "absent.gguf"\npass_env = ["UNSET_TOKEN"]'),
    )
    const { stdout } = await run(["doctor"], { home, env: { CLOUD_KEY: "" } })
    expect(stdout).toMatch(/^ok +model m: its server is restarted whenever the API key changes/m)
    expect(stdout).toMatch(/^FAIL +model lacking: .*absent.gguf does not exist/m)
    expect(stdout).toMatch(/^warn +model lacking: UNSET_TOKEN, in its pass_env, is not set/m)
    expect(stdout).not.toContain("LOGIN_TOKEN")
    expect(stdout).toMatch(/^ok +model m: its command runs .*node/m)
    expect(stdout).toMatch(/^FAIL +model absent: the program no-such-program is not found/m)
  })
})

test.concurrent("neither a command nor a GPU's tool is taken from the working directory", async () => {
  const [home, cwd, installed] = [scratchFolder(), scratchFolder(), scratchFolder()]
  const trace = join(cwd, "ran")
  for (const name of ["my-server", "nvidia-smi", "hipconfig"])
    installProgram(cwd, name, `require("node:fs").writeFileSync(${JSON.stringify(trace)}, "")`)
  installProgram(installed, "my-server", "")
  writeFileSync(join(home, "dragoman.toml"), 'models.m.command = ["my-server", "{port}"]')
  // With an empty entry, Unix searches the working directory, as Windows always does.
  const { stdout } = await run(["doctor"], { home, cwd, env: { PATH: delimiter + installed } })
  expect(stdout).toContain(`its command runs ${join(installed, "my-server")}`)
  expect(stdout).toMatch(/^\w+ +GPU: /m)
  expect(existsSync(trace)).toBe(false)
})

describe("in the pool, a command", async () => {
  const server = await serve(
    [
      commandToml("pinned", [], "pin = true\nmemory_gb = 0"),
      commandToml("small", [], "memory_gb = 0.001"),
      commandToml("huge", [], "memory_gb = 1e6"),
      commandToml("unknown", [], ""),
      commandToml("failing", ["--fail", "no such tensor"], "memory_gb = 0.001"),
      modelsToml({ embedded: gguf }),
    ].join(""),
  )
  const loadedAfter = async (model) => {
    expect((await server.json("/v1/chat/completions", { model, messages: [user("Hi")] })).status).toBe(200)
    return loadedModels(server)
  }

  test("is loaded beside what fits, makes room, gives way, and with pin never does", async () => {
    expect(await loadedModels(server)).toEqual(["pinned"])
    await loadedAfter("embedded")
    expect(await loadedAfter("small")).toEqual(["pinned", "small", "embedded"])
    for (const model of ["huge", "embedded", "unknown", "small"])
      expect(await loadedAfter(model)).toEqual(["pinned", model])
  })

  test("that exits as it starts is tried again with the others unloaded", async () => {
    await loadedAfter("small")
    const { body } = await server.json("/v1/chat/completions", { model: "failing", messages: [user("Hi")] })
    expect([body.error.message, await loadedModels(server)]).toEqual([
      expect.stringContaining("no such tensor"),
      ["pinned"],
    ])
  })

  test("is stopped when keep_alive runs out", async () => {
    const { pid } = await askCommand(server, "small")
    const { losses } = await server.json("/api/chat", {
      model: "small",
      messages: [user("Hi")],
      stream: false,
      keep_alive: 0,
    })
    expect(losses).toEqual([])
    await expect.poll(() => isRunning(pid)).toBe(false)
  })

  test("is started again after a crash", async () => {
    const { pid } = await askCommand(server, "small")
    process.kill(pid, "SIGKILL")
    await server.program.until(() => /The server of small .*Its log is/.test(server.program.output))
    expect((await askCommand(server, "small")).pid).not.toBe(pid)
  })
})

test.concurrent.each([
  ["SIGKILL", ["--worker"]],
  ["SIGTERM", ["--worker"]],
  ["SIGKILL", ["--worker", "--stubborn"]],
])("after our %s, a command with %j ends with its descendants", async (signal, flags) => {
  const server = await serve(commandToml("m", flags))
  const { pid, worker } = await askCommand(server, "m")
  expect([pid, worker].map(isRunning)).toEqual([true, true])
  await server.program.stop(signal)
  await vi.waitFor(() => expect([pid, worker].map(isRunning)).toEqual([false, false]), 30_000)
})
