import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { expectKeys, expectResponses } from "../compatibility/observe.js"
import { DAY_MS, dayOf, RELEASES, redate } from "../compatibility/releases.js"
import { query, runClient } from "../support/postgres.js"
import { scratchFolder } from "../support/processes.js"
import { providersToml } from "../support/provider.js"
import { dragoman, run, serve } from "../support/server.js"
import { postgres, provider, STORAGE } from "./setup.js"

const TOML = `${STORAGE}${providersToml(provider.url)}[[keys]]\nname = "laptop"\nkey_env = "KEY"\nadmin = true`
const YESTERDAY = dayOf(Date.now() - DAY_MS)

function homeOf(release) {
  const home = release.copyHome()
  const folder = join(home, "usage")
  renameSync(join(folder, readdirSync(folder)[0]), join(folder, `${YESTERDAY}.jsonl`))
  return home
}

async function usageAt(server) {
  return new Set((await server.json("/usage?key=dummy")).body.usage)
}

describe.each(RELEASES)("the files of release $name", (release) => {
  const usage = new Set(release.json("usage.json").map((row) => ({ day: YESTERDAY, ...row })))
  const stored = release.json("stored-responses.json").find(({ config }) => config === "every-key")

  test("reach every replica once, both from the files and from a dragoman.db that they were moved into", async () => {
    const env = { DATABASE_URL: await postgres.createDatabase(), KEY: "dummy" }
    const [withFiles, moved] = [homeOf(release), homeOf(release)]
    await run(["usage"], { home: moved })
    await serve(TOML, { home: moved, env })
    const other = await serve(TOML, { env })
    await expectResponses(other.url, stored)
    await expectKeys(other.url, release.jsonIfAny("keys.json"))
    expect(await usageAt(other)).toEqual(usage)
    await serve(TOML, { home: withFiles, env })
    expect(await usageAt(other)).toEqual(usage)
  })

  test("are copied whole by the next start, if a replica is killed while it copies them", async () => {
    const env = { DATABASE_URL: await postgres.createDatabase(), KEY: "dummy" }
    const home = homeOf(release)
    const total = release.addResponses(home, 500)
    const countRecords = () =>
      query(env.DATABASE_URL, (sql) => sql`SELECT count(*)::int FROM dragoman_records`).then(
        ([{ count }]) => count,
        () => 0,
      )
    writeFileSync(join(home, "dragoman.toml"), TOML)
    const doomed = dragoman(["serve", "--port", "0"], { home, env })
    await doomed.until(countRecords)
    await doomed.stop("SIGKILL")
    expect(await countRecords()).toBeLessThan(total)
    const [server] = await Promise.all([serve("", { home, env }), serve("", { home, env })])
    expect([await countRecords(), await usageAt(server)]).toEqual([total, usage])
  })
})

const WITH_DATABASE = RELEASES.filter((release) => existsSync(release.path("postgres")))

test.each(WITH_DATABASE)(
  "the database of release $name opens whole, and gets the usage that was unsent",
  async (release) => {
    const { usage, keys, ...stored } = release.json("postgres/contents.json")
    const redated = (file) => redate(readFileSync(release.path(file), "utf8"), usage[0].day, YESTERDAY)
    const DATABASE_URL = await postgres.createDatabase()
    const dump = join(scratchFolder(), "dump.sql")
    writeFileSync(dump, redated("postgres/dump.sql"))
    await runClient("psql", ["--set=ON_ERROR_STOP=1", `--file=${dump}`, DATABASE_URL])
    // The release had copied these files to the database, so they must not count again.
    const homes = [homeOf(release), homeOf(release)]
    for (const home of homes)
      writeFileSync(join(home, "usage", "unsent-1.json"), redated("postgres/unsent.json"))

    const env = { ...release.json("config/environment.json"), DATABASE_URL }
    const [server] = await Promise.all(
      homes.map((home) => serve(release.config("postgres", provider.url), { home, env })),
    )
    expect(await usageAt(server)).toEqual(new Set(usage.map((row) => ({ ...row, day: YESTERDAY }))))
    await expectResponses(server.url, stored)
    await expectKeys(server.url, keys)
  },
)
