import { test } from "vitest"
import { user } from "../support/engine.js"
import { chatAnswer, scriptedProvider } from "../support/provider.js"
import { serve } from "../support/server.js"
import { as, KEYS, open, providerToml, unlock } from "./browser.js"

const provider = await scriptedProvider()
provider.reply = (response, { body }) =>
  body.model === "shaky" ? response.writeHead(503).end("Out for lunch") : response.end(chatAnswer())
const server = await serve(
  `${providerToml("cloud", provider, "retries = 0")}${KEYS.toml}
[models.steady]\nprovider = "cloud"\n[models.shaky]\nprovider = "cloud"\nfallback = ["steady"]`,
  { env: KEYS.env },
)
const ask = (model, text, headers = as("boss"), path = "/v1/chat/completions") =>
  server.json(path, { model, max_tokens: 9, messages: [user(text)] }, headers)

for (let n = 0; n < 14; n++) await ask("steady", `Before ${n}`)
const fellBack = await ask(
  "shaky",
  'Où est la "Gare"?',
  { ...as("guest"), "user-agent": "claude-cli/2.1 (cli)" },
  "/v1/messages",
)
const id = fellBack.headers.get("request-id")
await ask("nope", "Hi")
for (let n = 0; n < 14; n++) await ask("steady", `After ${n}`)

async function openUnlocked(hash = "") {
  const opened = await open(`${server.url}/${hash}`)
  await unlock(opened.page)
  await opened.shows("[role=status]").toBe("live")
  return opened
}

test("each filter and each search finds the one request of thirty that fell back", async () => {
  const { page, showsAll, shows, choose, follow } = await openUnlocked()
  await showsAll(".list .name").toHaveLength(30)
  for (const [filter, value] of [
    ["Status", "Retried or fell back"],
    ["Model", "shaky"],
    ["Client", "claude-cli"],
    ["Client", "anthropic"],
    ["Key", "guest"],
  ]) {
    await choose(filter, value)
    await showsAll(".list .name").toEqual(["shaky"])
    await choose(filter, "")
    await showsAll(".list .name").toHaveLength(30)
  }
  for (const text of ['où est la "gare', "out for LUNCH", id]) {
    await page.getByRole("searchbox").fill(text)
    await showsAll(".list .name").toEqual(["shaky"])
    await page.getByRole("searchbox").fill("After")
    await showsAll(".list .name").toHaveLength(14)
  }
  await choose("Status", "Failed")
  await shows(".side").toContain("No request matches")
  await follow("Clear the filters")
  await choose("Status", "Any trouble")
  await showsAll(".list .name").toEqual(["nope", "shaky"])
})

test("the keyboard alone reaches a request and its tabs, and keeps its place while new ones arrive", async () => {
  const { page, shows } = await openUnlocked("#requests?status=Any+trouble")
  await page.getByRole("searchbox").focus()
  for (const key of ["Tab", "Tab", "Tab", "Tab", "Tab", "End"]) await page.keyboard.press(key)
  await shows(".detail").toContain(id)
  await ask("missing", "Hi")
  await shows(".list .name").toBe("missing")
  await page.keyboard.press("ArrowUp")
  await shows(".detail .problem").toContain('"nope" is not served here')
  await page.getByRole("button", { name: "Copy as curl" }).waitFor()
  for (const key of ["Tab", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key)
  await shows(".turns").toContain("Hi")
})

test("a request's link survives a reload and more than a hundred successes, and a lost one says so", async () => {
  const { page, shows, showsAll, copy } = await openUnlocked("#requests?model=shaky")
  await page.locator(".list a").click()
  const link = await copy("Copy link")
  for (let n = 0; n < 11; n++) await Promise.all(Array.from({ length: 10 }, () => ask("steady", "More")))
  await page.reload()
  await showsAll(".list .name").toEqual(["shaky"])
  await page.goto(link)
  await page.reload()
  await shows("[aria-label=Tries]").toMatch(/503.*Out for lunch.*fell back to cloud\/steady.*200/s)
  await page.goto(`${server.url}/#requests/req_gone`)
  await shows(".detail").toContain("no longer kept")
})
