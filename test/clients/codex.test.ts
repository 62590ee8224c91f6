import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { scratchFolder } from "../support/processes.js"
import { providersToml, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"
import { ASSISTANTS, userOf } from "./assistants.js"
import { writeTurn } from "./provider-turns.js"

// What Codex does with a provider that it takes for OpenAI's equal.

const WINDOW = 65_536
const provider = await scriptedProvider()
const server = await serve(
  `${providersToml(provider.url)}[models.m]\nprovider = "anthropic"\ncontext = ${WINDOW}`,
)
const { args, read, write } = ASSISTANTS.codex
const SOCKET = "supports_websockets=true"

/** Runs Codex against a model that takes these turns. Returns its output. */
async function runCodex(cwd, settings, turns, more = []) {
  provider.requests.length = 0
  provider.reply = (response) => response.end(writeTurn("anthropic", turns.shift()))
  const flags = settings.flatMap((setting) => ["-c", `model_providers.dragoman.${setting}`])
  const { output } = await userOf("codex").launch(
    ["--url", server.url],
    [...flags, ...more, ...args("Go.")],
    { cwd },
  )
  return output
}

test("Codex finishes a tool loop over one WebSocket", async () => {
  const cwd = scratchFolder()
  writeFileSync(join(cwd, "a.txt"), "word-cobalt\n")
  const from = server.log().length
  const output = await runCodex(
    cwd,
    [SOCKET],
    [
      { thinking: "First read.", seal: "c2VhbA==", calls: [read(join(cwd, "a.txt"))] },
      { calls: [write(join(cwd, "b.txt"), "copied")] },
      { text: "All is written." },
    ],
  )
  expect(output).toContain("All is written.")
  expect(readFileSync(join(cwd, "b.txt"), "utf8")).toBe("copied\n")
  expect(provider.last.text).toMatch(/Go\..*"signature":"c2VhbA==".*word-cobalt/)
  const statuses = () =>
    server.log().flatMap(({ path, status }, at) => (at >= from && path === "/v1/responses" ? [status] : []))
  // The handshake, the warm-up and the three turns. The log is written in batches, so Codex may exit before the last.
  await expect.poll(statuses, { message: output }).toEqual([101, 200, 200, 200, 200])
})

test.each([[[]], [[SOCKET]]])(
  "Codex compacts with a trigger, and goes on from the capsule (%j)",
  async (settings) => {
    const cwd = scratchFolder()
    writeFileSync(join(cwd, "a.txt"), "word-cobalt\n")
    const output = await runCodex(
      cwd,
      [...settings, 'name="OpenAI"'],
      [
        { calls: [read(join(cwd, "a.txt"))], tokens: WINDOW - 2000 },
        { text: "One file was read." },
        { text: "Done, from a shorter history." },
      ],
    )
    expect(output).toContain("Done, from a shorter history.")
    const [, asked, after] = provider.requests.map(({ text }) => text)
    expect(asked).toContain("Reply with the summary")
    expect([after.includes("One file was read."), after.includes("word-cobalt")]).toEqual([true, false])
  },
)

test("Codex runs a tool search for a model of another protocol, which is then offered what was found", async () => {
  const cwd = scratchFolder()
  const { models } = (await server.json("/v1/models?client_version=1")).body
  const catalog = join(cwd, "catalog.json")
  writeFileSync(catalog, JSON.stringify({ models: [{ ...models[0], supports_search_tool: true }] }))
  const turns = [{ calls: [["tool_search", { query: "spawn an agent" }]] }, { text: "Found it." }]
  const output = await runCodex(cwd, [], turns, ["-c", `model_catalog_json=${JSON.stringify(catalog)}`])
  expect(output).toContain("Found it.")
  const [before, after] = provider.requests.map(({ body }) => body.tools.map(({ name }) => name).join())
  expect(before).toContain("tool_search")
  expect([before.includes("spawn_agent"), after.includes("spawn_agent")]).toEqual([false, true])
})
