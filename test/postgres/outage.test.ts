import { readdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { describe, expect, test } from "vitest"
import { PASSWORD } from "../support/postgres.js"
import { freePort, scratchFolder } from "../support/processes.js"
import { chatAnswer, heldStream, providersToml } from "../support/provider.js"
import { run, serve } from "../support/server.js"
import { BOSS, bearer, postgres, provider, STORAGE, startReplica } from "./setup.js"

const readiness = async (server) => (await server.request("/ready")).status

test.each([
  ["has crashed", () => postgres.stop(), () => postgres.start()],
  ["answers nothing", () => postgres.signalAll("SIGSTOP"), () => postgres.signalAll("SIGCONT")],
])(
  "while the database %s, nothing hangs or gets in unchecked, and no usage is lost",
  async (_, leave, comeBack) => {
    const server = await startReplica(await postgres.createDatabase())
    const [plain, budgeted] = [
      await server.addKey("plain"),
      await server.addKey("budgeted", { dollars_per_month: 5 }),
    ]
    const finish = heldStream(provider)
    const running = await server.ask(budgeted, { stream: true, max_tokens: 40 })
    await leave()
    try {
      finish()
      expect(await running.text()).toContain("[DONE]")
      provider.reply = chatAnswer()
      const asked = provider.requests.length
      const statusesOf = (keys) => Promise.all(keys.map(async (key) => (await server.ask(key)).status))
      expect(await statusesOf([budgeted, "limited-secret", "wrong"])).toEqual([503, 503, 401])
      // A replica trusts its copy of the keys for this long.
      await sleep(2000)
      expect(await statusesOf([plain, `${plain}0`])).toEqual([503, 503])
      expect(provider.requests).toHaveLength(asked)

      expect(await statusesOf([BOSS, BOSS])).toEqual([200, 200])
      const respond = (more) => server.json("/v1/responses", { input: "Hi", ...more }, bearer(BOSS))
      const unstored = await respond({})
      expect(unstored).toMatchObject({ status: 200, body: { store: false } })
      expect((await respond({ previous_response_id: unstored.body.id })).status).toBe(503)
      expect([await readiness(server), (await server.request("/health")).status]).toEqual([503, 200])
    } finally {
      await comeBack()
    }
    await expect.poll(() => readiness(server)).toBe(200)
    expect([await server.recordedRequests("budgeted"), await server.recordedRequests("boss")]).toEqual([1, 3])
    // No reservation is left over, from the stream or from the request that was refused.
    const finishAgain = heldStream(provider)
    const replies = []
    for (const max_tokens of [40, 1]) replies.push(await server.ask(budgeted, { stream: true, max_tokens }))
    finishAgain()
    expect(replies.map(({ status }) => status)).toEqual([200, 200])
    expect(server.program.output).toMatch(/database is unavailable: .*database is available again/s)
    expect(server.program.output).not.toContain(PASSWORD)
  },
)

test("a replica starts and stops without the database, and its usage arrives with its next start", async () => {
  const url = await postgres.createDatabase()
  await postgres.stop()
  provider.reply = chatAnswer()
  const first = await startReplica(url)
  expect([await readiness(first), (await first.ask(BOSS)).status, await first.program.stop()]).toEqual([
    503, 200, 0,
  ])
  const second = await startReplica(url, first.home)
  await postgres.start()
  await expect.poll(() => readiness(second)).toBe(200)
  expect([await second.recordedRequests(), readdirSync(join(first.home, "usage"))]).toEqual([1, []])
})

test("a server that faces the network refuses everyone until the command line has put a key in the database", async () => {
  const [env, home] = [{ DATABASE_URL: await postgres.createDatabase() }, scratchFolder()]
  const port = await freePort()
  const toml = `[server]\nhost = "0.0.0.0"\nport = ${port}\n${STORAGE}${providersToml(provider.url)}`
  await serve(toml, { env, home, args: ["--port", `${port}`] })
  const statusWith = async (key) => (await fetch(`http://127.0.0.1:${port}/v1/models?key=${key}`)).status
  expect(await statusWith("")).toBe(401)
  const { stdout } = await run(["keys", "add", "first", "--admin"], { env, home })
  expect(await statusWith(stdout.trim())).toBe(200)
})

describe("a fault that waiting cannot mend stops the start, and quotes no password", async () => {
  const url = await postgres.createDatabase()

  test.each([
    ["a wrong password", url.replace(PASSWORD, `${PASSWORD}x`), "password authentication failed"],
    ["a missing database", `${url}x`, "does not exist"],
    ["another kind of URL", url.replace("postgres", "mysql"), "must hold a URL of the form"],
    ["a password that breaks the URL", url.replace(PASSWORD, `${PASSWORD}/#`), "%2F"],
    ["no URL", "", "DATABASE_URL is not set"],
  ])("%s", async (_, DATABASE_URL, words) => {
    const home = scratchFolder()
    writeFileSync(join(home, "dragoman.toml"), STORAGE + providersToml(provider.url))
    const { code, output } = await run(["serve", "--port", "0"], { home, env: { DATABASE_URL } })
    expect([code, output]).toEqual([1, expect.stringContaining(words)])
    expect(output).not.toContain(PASSWORD)
  })
})
