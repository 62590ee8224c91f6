import { execSync } from "node:child_process"
import { join } from "node:path"
import axe from "axe-core"
import { chromium } from "playwright-core"
import { afterAll, afterEach, expect } from "vitest"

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

/** Script errors, security policy violations and requests to other origins. Any of them fails the test. */
const faults = []
afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()))
  expect(faults.splice(0)).toEqual([])
})

export async function open(url, options = {}) {
  const context = await browser.newContext({
    viewport: { width: 1366, height: 768 },
    permissions: ["clipboard-read", "clipboard-write"],
    ...options,
  })
  // On a busy machine, a first page can take longer to open than the 30 seconds that Playwright allows.
  context.setDefaultNavigationTimeout(90_000)
  const page = await context.newPage()
  page.on("pageerror", (error) => faults.push(error.message))
  page.on(
    "console",
    (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()),
  )
  page.on("request", (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()))
  await page.goto(url)
  return {
    page,
    /** Waits for an expectation on the text of the first element that matches. */
    shows: (selector) => expect.poll(() => page.locator(selector).first().innerText()),
    showsAll: (selector) => expect.poll(() => page.locator(selector).allInnerTexts()),
    follow: (name) => page.getByRole("link", { name, exact: true }).click(),
    choose: (name, value) => page.getByRole("combobox", { name, exact: true }).selectOption(value),
    async copy(name) {
      await page.getByRole("button", { name }).click()
      return page.evaluate(() => navigator.clipboard.readText())
    },
    /** Resolves when the page has asked for the list this many more times. */
    async polls(count) {
      for (let n = 0; n < count; n++) await page.waitForResponse(/overview/)
    },
    picture: (name) =>
      process.env.SCREENSHOTS && page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) }),
    /** What axe finds, by all its default rules: WCAG 2.1 AA and its best practices. */
    async violations() {
      await page.evaluate(axe.source)
      const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })")
      return violations.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
      )
    },
  }
}

/** The address of the page that shows the request with this reply. */
export const pageOf = (server, reply, tab = "summary") =>
  `${server.url}/#requests/${reply.headers.get("request-id")}/${tab}`

export const providerToml = (name, { url }, more = "") =>
  `[providers.${name}]\nprotocol = "openai-chat"\nbase_url = "${url}/v1"\n${more}\n`

export const KEYS = {
  toml: '[[keys]]\nname = "boss"\nkey_env = "BOSS"\nadmin = true\n[[keys]]\nname = "guest"\nkey_env = "GUEST"\n',
  env: { BOSS: "the-boss-key", GUEST: "the-guest-key" },
}

export const as = (name) => ({ "x-api-key": `the-${name}-key` })

export async function unlock(page, key = KEYS.env.BOSS) {
  await page.getByLabel("Admin key").fill(key)
  await page.keyboard.press("Enter")
}
