import { copyFileSync, existsSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { DatabaseSync } from "@photostructure/sqlite"
import { describe, expect, test } from "vitest"
import { dragoman, run } from "../support/server.js"
import { DAY_MS, dayOf, RELEASES } from "./releases.js"

const DAYS = Array.from({ length: 20 }, (_, ago) => dayOf(Date.now() - ago * DAY_MS))

/** 0 until the table exists. */
function countRecords(home) {
  const path = join(home, "dragoman.db")
  if (!existsSync(path)) return 0
  using database = new DatabaseSync(path, { timeout: 5000 })
  const exists =
    database.prepare("SELECT 1 FROM sqlite_master WHERE name = 'dragoman_records'").all().length > 0
  return exists ? database.prepare("SELECT count(*) AS count FROM dragoman_records").all()[0].count : 0
}

describe.each(RELEASES)("the files of release $name are moved into the database once", (release) => {
  const usage = new Set(DAYS.flatMap((day) => release.json("usage.json").map((row) => ({ day, ...row }))))

  function largeHome() {
    const home = release.copyHome()
    const [recorded] = readdirSync(join(home, "usage"))
    for (const day of DAYS)
      copyFileSync(release.path(`home/usage/${recorded}`), join(home, "usage", `${day}.jsonl`))
    return { home, total: release.addResponses(home, 600) }
  }

  async function expectMoved(home, total, { code, output, stdout }) {
    expect(code, output).toBe(0)
    expect(new Set(JSON.parse(stdout).usage.filter(({ day }) => DAYS.includes(day)))).toEqual(usage)
    expect([
      countRecords(home),
      existsSync(join(home, "usage")),
      existsSync(join(home, "responses")),
    ]).toEqual([total, false, false])
  }

  test("if the process that moves them is killed", async () => {
    const { home, total } = largeHome()
    const doomed = dragoman(["usage"], { home })
    await doomed.until(() => countRecords(home), 120, 1)
    await doomed.stop("SIGKILL")
    expect(countRecords(home)).toBeLessThan(total)
    await expectMoved(home, total, await run(["usage", "--json"], { home }))
  })

  test("if several processes start together", async () => {
    const { home, total } = largeHome()
    const results = await Promise.all([1, 2, 3].map(() => run(["usage", "--json"], { home })))
    for (const result of results) await expectMoved(home, total, result)
    // An earlier release refuses this version. With no file, it would let everyone in.
    if (release.jsonIfAny("keys.json"))
      expect(JSON.parse(readFileSync(join(home, "keys.json"), "utf8")).version).toBe(2)
  })
})
