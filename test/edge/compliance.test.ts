import { join } from "node:path"
import { afterAll, describe, expect, test } from "vitest"
import { writeTurn } from "../clients/provider-turns.js"
import { CORPUS } from "../corpus/recorded.js"
import { Program } from "../support/processes.js"
import { providersToml, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"
import { startBareWorker } from "../support/worker.js"
import { KEY, keyTable, startMachine, TOKEN } from "./setup.js"

// The Open Responses compliance suite, which its own project wrote.

const BACKENDS = ["openai-chat", "anthropic", "gemini"]

function protocolOf(path) {
  if (path.includes("/chat/")) return "openai-chat"
  return path.includes("/messages") ? "anthropic" : "gemini"
}

async function runSuite(url, model) {
  const args = ["--base-url", `${url}/v1`, "--api-key", KEY, "--model", model, "--json"]
  const suite = new Program(process.execPath, [join(CORPUS, "suites/open-responses.cjs"), ...args])
  await suite.exited
  const { results } = JSON.parse(suite.output)
  const failures = results
    .filter(({ status }) => status !== "passed")
    .map(({ id, errors }) => ({ id, errors }))
  return { failures, run: results.length }
}

describe.skipIf(!CORPUS)("the Open Responses suite passes whole", async () => {
  if (!CORPUS) return test("with the corpus")
  const provider = await scriptedProvider()
  provider.reply = (response, { path, body }) => {
    const turn = body.tools ? { calls: [["get_weather", { location: "San Francisco" }]] } : { text: "Done." }
    response.end(writeTurn(protocolOf(path), { thinking: "Let me see.", seal: "c2VhbA==", ...turn }))
  }
  const toml = providersToml(provider.url) + keyTable("me")
  const server = await serve(toml, { env: { KEY_me: KEY } })
  const worker = await startBareWorker({ DRAGOMAN_CONFIG: toml, KEY_me: KEY, DRAGOMAN_TUNNEL_TOKEN: TOKEN })
  afterAll(worker.stop)
  await startMachine(worker, `${providersToml(provider.url)}[models.home]\nprovider = "openai-chat"`)
  const whole = { failures: [], run: 17 }

  test.each(BACKENDS)("on Node, with a provider of %s", async (protocol) => {
    expect(await runSuite(server.url, `${protocol}/m`)).toEqual(whole)
  })

  test.each(BACKENDS)("on the Worker, with a provider of %s", async (protocol) => {
    expect(await runSuite(worker.url, `${protocol}/m`)).toEqual(whole)
  })

  test("through the Worker's tunnel", async () => {
    expect(await runSuite(worker.url, "home")).toEqual(whole)
  })
})
