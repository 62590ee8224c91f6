import { readFileSync } from "node:fs"
import { join } from "node:path"
import { parse } from "smol-toml"
import { afterAll, describe, expect, test } from "vitest"
import { restoreStorage } from "../compatibility/durable-storage.js"
import { expectKeys } from "../compatibility/observe.js"
import { sealedBlocks, sealingProvider } from "../compatibility/provider.js"
import { dayOf, RELEASES, redate } from "../compatibility/releases.js"
import { user } from "../support/engine.js"
import { ROOT } from "../support/processes.js"
import { startBareWorker } from "../support/worker.js"
import { KEY, TOKEN } from "./setup.js"

// See test/compatibility/README.md.

const provider = await sealingProvider()

async function startWorker(release, storage = undefined) {
  const DRAGOMAN_CONFIG = release.config("worker", provider.url)
  const variables = { DRAGOMAN_CONFIG, DRAGOMAN_API_KEY: KEY, DRAGOMAN_TUNNEL_TOKEN: TOKEN }
  const { url, stop } = await startBareWorker(variables, { storage })
  afterAll(stop)
  const headers = { authorization: `Bearer ${KEY}` }
  const send = ({ path, body }) =>
    fetch(url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) })
  return { url, send, json: async (path, body = undefined) => (await send({ path, body })).json() }
}

/** Moves every day and every time in milliseconds forward, as if the storage had just been written. */
function asOfNow(objects, recordedAt) {
  const now = Date.now()
  const text = redate(JSON.stringify(objects), dayOf(recordedAt), dayOf(now))
  return JSON.parse(text, (_, value) =>
    typeof value === "number" && value > 1e12 ? value + now - recordedAt : value,
  )
}

describe.each(RELEASES)("release $name", (release) => {
  describe("wrote storage, and this Worker", async () => {
    const { recordedAt, deployment, objects, responses, sealed, usage, keys, models } =
      release.json("worker-storage.json")
    const worker = await startWorker(release, await restoreStorage(asOfNow(objects, recordedAt)))

    test("is deployed under the same name, with the same migrations first", () => {
      const { name, migrations } = parse(readFileSync(join(ROOT, "wrangler.toml"), "utf8"))
      expect({ name, migrations: migrations.slice(0, deployment.migrations.length) }).toEqual(deployment)
    })

    test("reports the usage", async () => {
      const rows = (await worker.json("/usage?days=2")).usage.map(({ day, ...row }) => row)
      expect(new Set(rows)).toEqual(new Set(usage))
    })

    test.runIf(keys)("keeps the keys that were added at run time", () => expectKeys(worker.url, keys))

    test("remembers the machine's models, with their aliases and fallbacks", async () => {
      expect((await worker.json("/v1/models")).data).toMatchObject(models)
      const reply = await worker.send({
        path: "/v1/messages",
        body: { model: "claude-any", messages: [user("Hi")] },
      })
      expect([reply.status, reply.headers.get("x-dragoman-backend")]).toEqual([200, "cloud/spare"])
    })

    test("opens the stored responses, and continues them with their seals", async () => {
      for (const response of responses)
        expect(await worker.json(`/v1/responses/${response.id}`)).toMatchObject(response)
      const previous_response_id = responses.at(-1).id
      await worker.json("/v1/responses", { model: "cloud/m", input: "Thanks", previous_response_id })
      expect(sealedBlocks(provider.last.body)).toMatchObject(sealed)
    })
  })
})
