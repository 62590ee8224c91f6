import { readdirSync, renameSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { DAY_MS, dayOf, RELEASES } from "../compatibility/releases.js"
import { providersToml } from "../support/provider.js"
import { serve } from "../support/server.js"
import { bearer, postgres, provider, STORAGE } from "./setup.js"

const TOML = `${STORAGE}${providersToml(provider.url)}[[keys]]\nname = "laptop"\nkey_env = "KEY"\nadmin = true`
const YESTERDAY = dayOf(Date.now() - DAY_MS)

describe.each(RELEASES)(
  "once a replica has started on the files of release $name, another",
  async (release) => {
    const env = { DATABASE_URL: await postgres.createDatabase(), KEY: "dummy" }
    const home = release.copyHome()
    const folder = join(home, "usage")
    renameSync(join(folder, readdirSync(folder)[0]), join(folder, `${YESTERDAY}.jsonl`))
    const [, other] = await Promise.all([serve(TOML, { home, env }), serve(TOML, { env })])
    const get = async (path) => (await other.json(path, undefined, bearer("dummy"))).body

    test("reports their usage, whose cost is unknown", async () => {
      const rows = release.json("usage.json").map((row) => ({ day: YESTERDAY, ...row }))
      expect(new Set((await get("/usage")).usage)).toEqual(new Set(rows))
    })

    test("opens their stored responses", async () => {
      const { responses, items } = release
        .json("stored-responses.json")
        .find(({ config }) => config === "every-key")
      for (const response of responses)
        expect(await get(`/v1/responses/${response.id}`)).toMatchObject(response)
      expect(await get(`/v1/responses/${responses.at(-1).id}/input_items`)).toMatchObject(items)
    })
  },
)
