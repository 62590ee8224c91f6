import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, test } from "vitest"
import { user } from "../../support/engine.js"
import { LocalPostgres, runClient } from "../../support/postgres.js"
import { serve } from "../../support/server.js"
import { sealingProvider } from "../provider.js"
import { addKeys, release, save, saveJson } from "./save.js"

// It starts from the home folder that record-server.ts has saved.

const postgres = await new LocalPostgres().start()
afterAll(() => postgres.stop())

test("a database, and usage that it has not got yet", async () => {
  const provider = await sealingProvider()
  const DATABASE_URL = await postgres.createDatabase()
  const options = {
    home: release.copyHome(),
    env: { ...release.json("config/environment.json"), DATABASE_URL },
  }
  const start = () => serve(release.config("postgres", provider.url), options)
  let server = await start()
  const json = async (path, body = undefined, key = "dummy") =>
    (await server.json(path, body, { authorization: `Bearer ${key}` })).body

  const first = await json("/v1/responses", { model: "smart", input: "Weather in Zürich?" })
  const input = [{ type: "function_call_output", call_id: first.output.at(-1).call_id, output: "RESULT" }]
  const second = await json("/v1/responses", { model: "smart", input, previous_response_id: first.id })
  const items = await json(`/v1/responses/${second.id}/input_items`)
  const keys = await addKeys(json, "in-postgres")
  await json("/usage")

  await postgres.stop()
  await json("/v1/messages", { model: "smart", messages: [user("Hi")] }, "guest-key")
  await server.program.stop()
  const folder = join(options.home, "usage")
  const unsent = readdirSync(folder).find((name) => name.startsWith("unsent-"))
  save("postgres/unsent.json", readFileSync(join(folder, unsent)))
  await postgres.start()
  save("postgres/dump.sql", await runClient("pg_dump", ["--no-owner", "--no-comments", DATABASE_URL]))

  server = await start()
  const { usage } = await json("/usage")
  saveJson("postgres/contents.json", { responses: [first, second], items, keys, usage })
})
