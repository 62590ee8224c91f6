import { execSync } from "node:child_process"
import { join } from "node:path"
import { chromium } from "playwright-core"
import { afterAll, expect, test } from "vitest"
import { modelsToml, scripted, system, user } from "../support/engine.js"
import { chatAnswer, heldStream, PROTOCOLS, scriptedProvider, TURNS } from "../support/provider.js"
import { serve } from "../support/server.js"

const OFFLINE_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
]
const executablePath =
  process.env.CHROMIUM ?? execSync("command -v chromium || command -v chromium-browser").toString().trim()
const browser = await chromium.launch({ executablePath, args: OFFLINE_FLAGS })
afterAll(() => browser.close())

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
const provider = await scriptedProvider()
const PROVIDER = `[providers.cloud]\nprotocol = "openai-chat"\nbase_url = "${provider.url}/v1"\nretries = 1\n[models.smart]\nprovider = "cloud"\n`
const server = await serve(
  `${modelsToml({ coder: await scripted(["<think>", "Hm.", "</think>", "Bon", "jour."]) }, 'fallback = ["smart"]')}${PROVIDER}`,
)

/** Opens a page. `faults` collects script errors, security policy violations and requests to other origins. */
async function open(url, options = {}) {
  const context = await browser.newContext({
    viewport: { width: 1440, height: 900 },
    permissions: ["clipboard-read", "clipboard-write"],
    ...options,
  })
  const page = await context.newPage()
  const faults = []
  page.on("pageerror", (error) => faults.push(error.message))
  page.on(
    "console",
    (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()),
  )
  page.on("request", (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()))
  await page.goto(url)
  const shows = (locator) => expect.poll(() => page.locator(locator).first().innerText(), { timeout: 20_000 })
  const picture = (name) =>
    process.env.SCREENSHOTS && page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) })
  return { page, faults, shows, picture }
}

test("shows each new request with both bodies, losses, retries and the cache miss, and renders no markup", async () => {
  const { page, faults, shows, picture } = await open(server.url)
  await shows(".models").toMatch(/coder.*loaded.*CPU, 1 thread.*Memory.*0 running, 0 waiting.*Cache.*smart/s)
  await shows(".list").toContain("No request yet")

  provider.reply = (response) =>
    response
      .writeHead(provider.requests.length === 1 ? 503 : 200)
      .end(
        provider.requests.length === 1
          ? MARKUP
          : TURNS["openai-chat"].replace("Checking.", "<b>Checking.</b>"),
      )
  await server.json("/v1/messages", {
    model: "smart",
    max_tokens: 9,
    top_k: 3,
    [MARKUP]: 1,
    messages: [user(MARKUP)],
  })
  await shows("tbody tr").toMatch(/anthropic\s+cloud\/smart\s+200.*33%/s)
  await shows("[aria-label=Answer]").toMatch(
    /Thinking\s+Let me think.*<b>Checking.<\/b>.*weather.*"city": "Zürich".*clock/s,
  )
  await shows("[aria-label=Losses]").toMatch(/dropped\s+top_k/)
  await shows("[aria-label='Failed tries']").toContain(MARKUP)
  await shows("pre[aria-label='The client sent']").toContain('"top_k": 3')
  await shows("pre[aria-label='The backend got']").not.toContain("top_k")
  expect([await page.locator("main img, main b").count(), await page.title()]).toEqual([0, "Dragoman"])
  await picture("provider")

  for (const time of ["09:15", "09:47"])
    await server.json("/v1/chat/completions", { messages: [system(`It is ${time}.`), user("Hi")] })
  await shows("del").toMatch(/^15\./)
  await shows("ins").toMatch(/^47\./)
  await shows("pre[aria-label='The backend got']").toContain("<|im_start|>system")
  expect(await page.getByRole("img", { name: /^Share cached of the last 3/ }).count()).toBe(1)
  expect(faults).toEqual([])
})

test("the keyboard alone reaches a request, and keeps its place while new ones arrive", async () => {
  const { page, shows } = await open(server.url)
  await shows("tbody tr").toContain("local/coder")
  for (const key of ["Tab", "Tab", "Tab", "Tab", "End"]) await page.keyboard.press(key)
  await shows(".detail h2").toBe("anthropic → cloud/smart")
  await server.json("/api/chat", { model: "coder", stream: false, messages: [user("Hi")] })
  await shows("tbody tr").toContain("ollama")
  await page.keyboard.press("ArrowUp")
  await shows(".detail h2").toBe("openai-chat → local/coder")
})

test("the playground chats through every protocol, can be stopped, and shows an error", async () => {
  const { page, faults, shows, picture } = await open(`${server.url}/#playground`)
  async function say(text) {
    await page.getByLabel("Message").fill(text)
    await page.keyboard.press("Enter")
  }
  await expect.poll(() => page.locator(".playground").getByLabel("Model").inputValue()).toBe("coder")
  for (const protocol of PROTOCOLS) {
    await page.getByLabel("Protocol").selectOption(protocol)
    await say(`Through ${protocol}`)
    await shows(".turn:last-child").toMatch(/Hm\..*Bonjour\./s)
    await page.getByRole("button", { name: "Send" }).waitFor()
    expect((await server.json("/inspector/overview")).body.requests[0].protocol).toBe(protocol)
  }
  await picture("playground")
  await page.locator(".playground").getByLabel("Model").fill("smart")
  heldStream(provider)
  await say("Go on")
  await shows(".turn:last-child").toContain("Begun")
  expect(provider.last.body.messages).toHaveLength(11)
  await page.getByRole("button", { name: "Stop" }).click()
  await expect.poll(() => server.log().at(-1).status).toBe(499)
  await page.locator(".playground").getByLabel("Model").fill("nope")
  await say("Hi")
  await shows(".turn:last-child").toContain('"nope" is not served here')
  expect(faults).toEqual([])
})

test("each client's settings can be copied, and the page fits a dark theme and a narrow screen", async () => {
  const { page, shows, picture } = await open(`${server.url}/#connect`, { colorScheme: "dark" })
  await shows(".guides").toMatch(/Claude Code.*Codex.*Zed/s)
  await page.getByRole("button", { name: "Copy the settings for Claude Code" }).click()
  await expect
    .poll(() => page.evaluate(() => navigator.clipboard.readText()))
    .toMatch(new RegExp(`${server.url}.*coder`, "s"))
  const colours = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor)
  const dark = await colours()
  await picture("connect")
  await page.emulateMedia({ colorScheme: "light" })
  expect(await colours()).not.toBe(dark)
  await page.setViewportSize({ width: 390, height: 800 })
  await page.getByRole("link", { name: "Requests" }).click()
  await shows(".detail").toContain("Key")
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(390)
  await picture("narrow")
})

test("with [[keys]] the page asks for an admin key, and never shows a key", async () => {
  const keys =
    '[[keys]]\nname = "boss"\nkey_env = "BOSS"\nadmin = true\n[[keys]]\nname = "guest"\nkey_env = "GUEST"'
  const locked = await serve(PROVIDER + keys, { env: { BOSS: "the-boss-key", GUEST: "the-guest-key" } })
  provider.reply = chatAnswer()
  await locked.json(
    "/v1/messages",
    { messages: [user("My key is the-guest-key")] },
    { "x-api-key": "the-guest-key" },
  )
  const { page, shows } = await open(locked.url)
  for (const [key, expected] of [
    ["the-guest-key", "admin = true"],
    ["the-boss-key", "My key is [key]"],
  ]) {
    await page.getByLabel("Admin key").fill(key)
    await page.keyboard.press("Enter")
    await shows("main").toContain(expected)
  }
  expect(await page.content()).not.toMatch(/the-\w+-key/)
})
