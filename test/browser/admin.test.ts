import { expect, test } from "vitest"
import { user } from "../support/engine.js"
import { scriptedProvider, TURNS } from "../support/provider.js"
import { serve } from "../support/server.js"
import { as, KEYS, open, providerToml, unlock } from "./browser.js"

const provider = await scriptedProvider()
provider.reply = TURNS["openai-chat"]
const server = await serve(
  `${providerToml("cloud", provider)}[models.free]\nprovider = "cloud"
[models.dear]\nprovider = "cloud"\nprice = { input = 10000, cached_input = 0, output = 40000 }\n${KEYS.toml}`,
  { env: KEYS.env },
)
const ask = (model, key, text = "Hi") =>
  server.json("/v1/messages", { model, max_tokens: 20, messages: [user(text)] }, as(key))
await ask("dear", "boss")
await ask("dear", "guest")
await ask("free", "guest", "My key is the-guest-key")

async function whileFrozen(work) {
  server.program.child.kill("SIGSTOP")
  await work().finally(() => server.program.child.kill("SIGCONT"))
}

test("the page asks for an admin's key, never shows a key, and polls again once it has one", async () => {
  const { page, shows, follow, violations } = await open(server.url)
  await shows("[role=status]").toBe("locked")
  expect(await violations()).toEqual([])
  await unlock(page, KEYS.env.GUEST)
  await shows("main").toContain("admin = true")
  await unlock(page)
  await follow("Conversation")
  await shows(".turn").toContain("My key is [key]")
  expect(await page.content()).not.toMatch(/the-\w+-key/)
  await ask("newer", "boss")
  await shows(".list .name").toBe("newer")
})

test("a frozen server is not responding, also to a key that is given meanwhile, and is live again when it thaws", async () => {
  const { page, shows } = await open(server.url)
  await shows("[role=status]").toBe("locked")
  await whileFrozen(async () => {
    await unlock(page)
    await shows("[role=status]").toBe("not responding")
  })
  await shows("[role=status]").toBe("live")
  await whileFrozen(async () => {
    await shows("[role=status]").toBe("not responding")
    await shows(".list").toContain("dear")
  })
  await ask("thawed", "boss")
  await shows(".list .name").toBe("thawed")
})

test("usage adds up by model, key and day, and a missing price is not called free", async () => {
  const { page, showsAll, choose } = await open(`${server.url}/#usage`)
  await unlock(page)
  const rows = (grouping) => showsAll(`[aria-label='Usage by ${grouping}'] tbody tr`)
  await rows("model").toEqual(["dear\t2\t60\t33%\t40\t$2.00\t$0.20", "free\t1\t30\t33%\t20\tno price\t–"])
  await rows("key").toEqual([
    "guest\t2\t60\t33%\t40\t$1.00 + 1 request with no price\t$0.10",
    "boss\t1\t30\t33%\t20\t$1.00\t$0.10",
  ])
  await rows("day").toEqual([expect.stringMatching(/^\d{4}-\d\d-\d\d\t3\t90\t/)])
  await choose("Key", "boss")
  await rows("model").toEqual(["dear\t1\t30\t33%\t20\t$1.00\t$0.10"])
})

test("the keys are listed with what each has spent of its budget, and one that was added at run time is hidden", async () => {
  const add = async (body) => (await server.json("/admin/keys", body, as("boss"))).body.key
  const key = await add({ name: "laptop", dollars_per_month: 2.5, models: ["dear"] })
  await add({ name: "old" })
  await server.json("/admin/keys/revoke", { name: "old" }, as("boss"))
  await server.json(
    "/v1/messages",
    { model: "dear", max_tokens: 20, messages: [user(`It is ${key}.`)] },
    { "x-api-key": key },
  )
  const { page, shows, showsAll, follow } = await open(`${server.url}/#keys`)
  await unlock(page)
  await showsAll("tbody tr").toEqual(
    [
      /^boss admin\s+in the configuration\s+active\s+all.*\$1\.00$/s,
      /^guest\s.*\s100\s/s,
      new RegExp(`^laptop\\s+ends in ${key.slice(-4)}\\s+active\\s+dear.*\\$1\\.00 of \\$2\\.50`, "s"),
      /^old.*revoked/s,
    ].map((pattern) => expect.stringMatching(pattern)),
  )
  expect(await page.getByLabel("Budget of laptop").evaluate(({ value, max }) => value / max)).toBe(0.4)
  await follow("laptop")
  await showsAll("[aria-label='Usage by key'] td:first-child").toEqual(["laptop"])
  await follow("Requests")
  await follow("Conversation")
  await shows(".turn").toContain("It is [key].")
})
