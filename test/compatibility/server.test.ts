import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { CLIENTS, TOOLS } from "../support/clients.js"
import { user } from "../support/engine.js"
import { scriptedHub } from "../support/hub.js"
import { run, serve } from "../support/server.js"
import { expectKeys, fieldsOf, metricNames, replyTo } from "./observe.js"
import { sealedBlocks, sealingProvider } from "./provider.js"
import { DAY_MS, dayOf, RELEASES } from "./releases.js"

const provider = await sealingProvider()
const emptyHub = await scriptedHub({})
const ADMIN = { authorization: "Bearer dummy" }
const [YESTERDAY, TODAY, TOMORROW] = [-1, 0, 1].map((days) => dayOf(Date.now() + days * DAY_MS))

/** Only its name dates a usage file. Tomorrow gets a copy too, in case the tests run past midnight. */
function redateUsage(home) {
  const folder = join(home, "usage")
  const rows = readFileSync(join(folder, readdirSync(folder)[0]))
  for (const day of [YESTERDAY, TODAY, TOMORROW]) writeFileSync(join(folder, `${day}.jsonl`), rows)
  return home
}

describe.each(RELEASES)("with the configuration and files of release $name", async (release) => {
  const env = { ...release.json("config/environment.json"), HF_ENDPOINT: emptyHub.url }
  function start(config) {
    const home = redateUsage(release.copyHome())
    if (config === "no-keys") rmSync(join(home, "keys.json"), { force: true })
    return serve(release.config(config, provider.url), { home, env })
  }
  const [keyed, open] = await Promise.all([start("every-key"), start("no-keys")])
  const servers = { "every-key": keyed, "no-keys": open }

  describe("the server", () => {
    const routes = release.json("routes.json")

    test.each(routes)(
      "answers $request.method $request.path with the same status, headers and fields",
      async ({ request, reply }) => {
        const fields = expect.arrayContaining(reply.fields)
        expect(await replyTo(keyed.url, request)).toMatchObject({ ...reply, fields })
      },
    )

    test("has the same metrics and log fields", async () => {
      const { metrics, log } = release.json("telemetry.json")
      expect(await metricNames(keyed, ADMIN)).toEqual(expect.arrayContaining(metrics))
      await expect
        .poll(() => keyed.log().flatMap((entry) => fieldsOf(entry)))
        .toEqual(expect.arrayContaining(log))
    })
  })

  test("a downloaded model and an imported one are listed and served, with no request to the hub", async () => {
    const downloaded = await keyed.json(
      "/v1/chat/completions",
      { model: "local", messages: [user("Hi")] },
      ADMIN,
    )
    expect(downloaded.body.choices[0].message.content).toBe("Hello again.")
    const imported = await keyed.json(
      "/v1/completions",
      { model: "imported", prompt: "Hi", max_tokens: 1 },
      ADMIN,
    )
    expect(imported.body.usage).toMatchObject({ prompt_tokens: 1, completion_tokens: 1 })
    const { stdout } = await run(["list"], { home: keyed.home, env })
    expect(stdout.match(/hf:\S+/g).sort()).toEqual(["hf:owner/tiny", "hf:owner/tiny-GGUF:Q8_0"])
    expect(emptyHub.requests).toEqual([])
  })

  test.runIf(release.jsonIfAny("keys.json"))("keys that were added at run time work, or stay revoked", () =>
    expectKeys(keyed.url, release.json("keys.json")),
  )

  test.each(release.jsonIfAny("home/pulled.json")?.models ?? [])(
    "$name, which a client pulled, is listed",
    async ({ name }) => {
      const { models } = (await keyed.json("/api/tags", undefined, ADMIN)).body
      expect(models.map((model) => model.name)).toContain(name)
    },
  )

  test("the usage is reported, and counts against a key's limit", async () => {
    const { usage } = (await keyed.json("/usage?days=3", undefined, ADMIN)).body
    const rows = release.json("usage.json").map((row) => ({ day: YESTERDAY, ...row }))
    expect(new Set(usage.filter(({ day }) => day === YESTERDAY))).toEqual(new Set(rows))
    const request = { model: "smart", messages: [user("Hi")] }
    expect((await keyed.json("/v1/messages", request, { "x-api-key": "guest-key" })).status).toBe(429)
  })

  test.each(release.json("histories.json"))(
    "the history of a client of $client returns the seals of $model from $carrier, byte for byte",
    async ({ client, model, history, sealed }) => {
      await CLIENTS[client](keyed.url, { model, history, tools: TOOLS.slice(0, 1) })
      expect(sealedBlocks(provider.last.body)).toMatchObject(sealed)
      expect(provider.last.text).not.toContain("DGM")
    },
  )

  describe.each(release.json("stored-responses.json"))(
    "responses stored under the configuration $config by a client that sends $headers",
    ({ config, headers, model, responses, items, sealed }) => {
      const server = servers[config]
      const [first, last] = responses
      const get = (path, as = headers) => server.json(`/v1/responses/${path}`, undefined, as)
      const create = (body) => server.json("/v1/responses", { model, ...body }, headers)

      test("open whole, for that client only", async () => {
        for (const response of responses) expect((await get(response.id)).body).toMatchObject(response)
        expect((await get(`${last.id}/input_items`)).body).toMatchObject(items)
        expect((await get(last.id, { authorization: "Bearer guest-key" })).status).toBe(404)
      })

      test("have items that a request can refer to", async () => {
        const references = last.output.map(({ id }) => ({ type: "item_reference", id }))
        await create({ input: [user("Hi"), ...references, user("Thanks")] })
        expect(provider.last.text).toContain("Sunny.")
      })

      test("continue with their calls and seals, even after the first is deleted", async () => {
        const deleted = await fetch(`${server.url}/v1/responses/${first.id}`, { method: "DELETE", headers })
        expect([deleted.status, (await get(first.id)).status]).toEqual([200, 404])
        expect((await create({ input: "Thanks", previous_response_id: last.id })).status).toBe(200)
        expect(provider.last.text).toMatch(/Weather in Zürich\?.*Checking.*weather.*RESULT.*Sunny.*Thanks/)
        expect(sealedBlocks(provider.last.body)).toMatchObject(sealed)
      })
    },
  )
})
