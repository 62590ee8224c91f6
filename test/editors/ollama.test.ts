import { readFileSync } from "node:fs"
import { join } from "node:path"
import { text } from "node:stream/consumers"
import { expect, test } from "vitest"
import { scripted } from "../support/engine.js"
import { scriptedHub } from "../support/hub.js"
import { PEERS, Program } from "../support/processes.js"
import { run, serve } from "../support/server.js"

const gguf = async (answer) => readFileSync(await scripted([answer]))
const hub = await scriptedHub({
  "team/first": { "first-Q4_K_M.gguf": await gguf("One"), "mtp-first-Q4_K_M.gguf": await gguf("A draft") },
  "team/second": { "second-Q8_0.gguf": await gguf("Two") },
})
const server = await serve(`models.mine.gguf = '${await scripted(["Mine"])}'`, {
  args: ["--context", "512", "--threads", "1"],
  env: { HF_ENDPOINT: hub.url },
})

async function ollama(...args) {
  const program = new Program(join(PEERS, "ollama/bin/ollama"), args, { OLLAMA_HOST: server.url })
  program.child.stdin.end()
  const [stdout, code] = await Promise.all([text(program.child.stdout), program.exited])
  return { code, stdout, output: program.output }
}

async function printed(...args) {
  const { code, stdout, output } = await ollama(...args)
  expect(code, output).toBe(0)
  return stdout
}

test("Ollama's command line pulls, lists, shows, runs, unloads and removes a model", async () => {
  const name = "hf.co/team/first:Q4_K_M"
  await printed("pull", name)
  expect(await printed("list")).toMatch(/^mine .*^hf.co\/team\/first:Q4_K_M /ms)
  expect((await run(["list"], { home: server.home })).stdout).toContain("hf:team/first:Q4_K_M\n")
  expect(await printed("show", name)).toMatch(/architecture +llama.*context length +512/s)
  expect((await printed("run", name, "Hello")).trim()).toBe("One")
  expect(await printed("ps")).toContain(name)
  await printed("stop", name)
  expect(await printed("ps")).not.toContain(name)
  await printed("rm", name)
  expect(await printed("list")).not.toContain(name)
})

test("ollama run pulls a model that is not there yet", async () => {
  expect((await printed("run", "hf.co/team/second", "Hello")).trim()).toBe("Two")
})

test.each([
  ["qwen3:8b", "write hf.co/OWNER/REPOSITORY:Q4_K_M"],
  ["hf.co/team/first:Q2_K", "Q4_K_M"],
])("ollama pull %s fails, and shows what would work", async (name, advice) => {
  expect(await ollama("pull", name)).toMatchObject({ code: 1, output: expect.stringContaining(advice) })
})
