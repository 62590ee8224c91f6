import { readdirSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { gzipSync } from "node:zlib"
import { expect, test } from "vitest"
import { CLIENTS, openai, TOOLS } from "../../support/clients.js"
import { scripted, user } from "../../support/engine.js"
import { scriptedHub } from "../../support/hub.js"
import { PROTOCOLS } from "../../support/provider.js"
import { llamaFiles } from "../../support/safetensors.js"
import { serve } from "../../support/server.js"
import { fieldsOf, helpOf, metricNames, replyTo, runProgram } from "../observe.js"
import { sealedBlocks, sealingProvider, sealNamed } from "../provider.js"
import { REQUESTS } from "./requests.js"
import { addKeys, release, save, saveJson } from "./save.js"

const provider = await sealingProvider()
const hub = await scriptedHub({
  "owner/tiny-GGUF": { "tiny-Q8_0.gguf": readFileSync(await scripted(["Hello", " again."], { layers: 1 })) },
  "owner/tiny": llamaFiles(),
})
const env = { ...release.json("config/environment.json"), HF_ENDPOINT: hub.url }
const keyed = await serve(release.config("every-key", provider.url), { env })
const open = await serve(release.config("no-keys", provider.url))
const ADMIN = { authorization: "Bearer dummy" }
const PULLED = "hf.co/owner/tiny-GGUF:Q8_0"
const tools = TOOLS.slice(0, 1)

function saveFolder({ home }, folder) {
  for (const name of readdirSync(join(home, folder), { recursive: true })) {
    const [from, to] = [join(home, folder, name), join("home", folder, name)]
    if (name.endsWith(".gguf")) save(`${to}.gz`, gzipSync(readFileSync(from), { level: 9 }))
    else if (statSync(from).isFile()) save(to, readFileSync(from))
  }
}

test("the program's output", async () => {
  saveJson("program-output.json", await runProgram(release, provider.url))
})

test("the commands", async () => {
  const commands = []
  for (let pending = [[]]; pending.length > 0; ) {
    const command = pending.shift()
    commands.push({ command, ...(await helpOf(command)) })
    pending = [...pending, ...commands.at(-1).subcommands.map((name) => [...command, name])]
  }
  saveJson("commands.json", commands)
})

test("clients' histories", async () => {
  const histories = []
  async function add(client, model, carrier, history) {
    await CLIENTS[client](keyed.url, { model, history, tools })
    const sealed = sealedBlocks(provider.last.body)
    expect(JSON.stringify(sealed)).toContain(sealNamed("first"))
    histories.push({ client, model, carrier, history, sealed })
  }
  for (const client of PROTOCOLS) {
    for (const model of ["anthropic/m", "gemini/m", "openai-responses/m", "openai-chat/m"]) {
      const calling = await CLIENTS[client](keyed.url, { model, tools })
      const { history } = await CLIENTS[client](keyed.url, { model, tools, history: calling.history })
      const next = client === "gemini" ? { role: "user", parts: [{ text: "Thanks" }] } : user("Thanks")
      await add(client, model, "the usual field", [...history, next])
    }
  }
  // With `seals_in_ids = false`, a capsule comes back only from a client that returns the whole message.
  for (const [client, path] of [
    ["openai-chat", "/v1/chat/completions"],
    ["ollama", "/api/chat"],
  ]) {
    const [model, messages] = ["anthropic/m", [user("Hi")]]
    const { body } = await open.json(path, { model, messages, stream: false })
    const message = body.message ?? body.choices[0].message
    const result = { role: "tool", tool_call_id: message.tool_calls[0].id, content: "RESULT" }
    await add(client, model, "extra_content", [...messages, message, result])
  }
  saveJson("histories.json", histories)
})

test("stored responses", async () => {
  const chains = []
  for (const [config, server, headers, model] of [
    ["every-key", keyed, ADMIN, "anthropic/m"],
    ["no-keys", open, {}, "gemini/m"],
    ["no-keys", open, { authorization: "Bearer any-client-key" }, "openai-responses/m"],
  ]) {
    const create = async (body) => (await server.json("/v1/responses", { model, ...body }, headers)).body
    const first = await create({ input: "Weather in Zürich?", tools: [{ type: "function", ...tools[0] }] })
    const { call_id } = first.output.at(-1)
    const input = [{ type: "function_call_output", call_id, output: "RESULT" }]
    const second = await create({ input, previous_response_id: first.id })
    const items = (await server.json(`/v1/responses/${second.id}/input_items`, undefined, headers)).body
    await create({ input: "Thanks", previous_response_id: second.id, store: false })
    const sealed = sealedBlocks(provider.last.body)
    expect(JSON.stringify(sealed)).toMatch(/first.*second/)
    chains.push({ config, headers, model, responses: [first, second], items, sealed })
  }
  saveJson("stored-responses.json", chains)
  for (const server of [keyed, open]) saveFolder(server, "responses")
})

test("keys that were added at run time, and a model that a client pulled", async () => {
  const post = async (path, body = undefined) => (await keyed.json(path, body, ADMIN)).body
  saveJson("keys.json", await addKeys(post, "at-home"))
  expect(await post("/api/pull", { model: PULLED, stream: false })).toEqual({ status: "success" })
  for (const name of ["keys.json", "pulled.json"]) save(`home/${name}`, readFileSync(join(keyed.home, name)))
})

test("the routes, metrics and log", async () => {
  const routes = []
  for (const request of REQUESTS) routes.push({ request, reply: await replyTo(keyed.url, request) })
  // The docs name this route, and not the fields of its reply.
  routes.find(({ request }) => request.path === "/admin/status").reply.fields = []
  saveJson("routes.json", routes)
  await expect.poll(() => keyed.log().at(-1).status).toBe(404)
  const log = [...new Set(keyed.log().flatMap((entry) => fieldsOf(entry)))]
  saveJson("telemetry.json", { metrics: await metricNames(keyed, ADMIN), log })
})

test("usage and models", async () => {
  await openai(keyed.url, { apiKey: "guest-key" }).chat.completions.create({
    model: "smart",
    messages: [user("Hi")],
  })
  const { usage } = (await keyed.json("/usage", undefined, ADMIN)).body
  saveJson(
    "usage.json",
    usage.map(({ day, ...row }) => row),
  )
  await keyed.program.stop()
  saveFolder(keyed, "usage")
  saveFolder(keyed, "models")
})
