import { readFileSync } from "node:fs"
import { join } from "node:path"
import { parse } from "smol-toml"
import { expect, test } from "vitest"
import { KEY, startMachine, TOKEN } from "../../edge/setup.js"
import { ROOT, scratchFolder } from "../../support/processes.js"
import { startBareWorker } from "../../support/worker.js"
import { dumpStorage } from "../durable-storage.js"
import { sealedBlocks, sealingProvider } from "../provider.js"
import { addKeys, release, saveJson } from "./save.js"

test("the Worker's storage", async () => {
  const provider = await sealingProvider()
  const storage = scratchFolder()
  const DRAGOMAN_CONFIG = release.config("worker", provider.url)
  const variables = { DRAGOMAN_CONFIG, DRAGOMAN_API_KEY: KEY, DRAGOMAN_TUNNEL_TOKEN: TOKEN }
  const worker = await startBareWorker(variables, { storage })
  const machine = await startMachine(worker, release.config("machine", provider.url))
  const headers = { authorization: `Bearer ${KEY}` }
  const json = async (path, body = undefined) =>
    (
      await fetch(worker.url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) })
    ).json()

  const relayed = await json("/v1/responses", { model: "home", input: "Weather in Zürich?" })
  const input = [{ type: "function_call_output", call_id: relayed.output.at(-1).call_id, output: "RESULT" }]
  const inCloud = await json("/v1/responses", { model: "cloud/m", input, previous_response_id: relayed.id })
  await json("/v1/responses", {
    model: "cloud/m",
    input: "Thanks",
    previous_response_id: inCloud.id,
    store: false,
  })
  const sealed = sealedBlocks(provider.last.body)
  const keys = await addKeys(json, "on-worker")
  await machine.program.stop()

  const readUsage = async () => (await json("/usage")).usage.map(({ day, ...row }) => row)
  await expect.poll(async () => (await readUsage()).map(({ requests }) => requests)).toEqual([1, 2])
  const usage = await readUsage()
  const models = (await json("/v1/models")).data
  await worker.stop()
  const { name, migrations } = parse(readFileSync(join(ROOT, "wrangler.toml"), "utf8"))
  saveJson("worker-storage.json", {
    recordedAt: Date.now(),
    deployment: { name, migrations },
    objects: await dumpStorage(storage),
    responses: [relayed, inCloud],
    sealed,
    usage,
    keys,
    models,
  })
})
