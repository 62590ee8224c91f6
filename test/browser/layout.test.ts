import { describe, expect, test } from "vitest"
import { filler, user } from "../support/engine.js"
import { scriptedProvider, TURNS } from "../support/provider.js"
import { serve } from "../support/server.js"
import { as, KEYS, open, pageOf, providerToml, unlock } from "./browser.js"

const LONG =
  "unsloth_Qwen3_Coder_480B_A35B_Instruct_1M_GGUF_UD_Q4_K_XL_with_a_name_that_has_no_place_to_break"
const HEBREW = "שלום עולם!"
const provider = await scriptedProvider()
provider.reply = (response, { body }) =>
  body.model === "down" ? response.writeHead(503).end("Out for lunch") : response.end(TURNS["openai-chat"])
const server = await serve(
  `${providerToml("cloud", provider, "retries = 0")}[models.first]\nprovider = "cloud"\nmodel = "down"\nfallback = ["${LONG}"]
[models.${LONG}]\nprovider = "cloud"\nprice = { input = 3, output = 15 }\n${KEYS.toml}tokens_per_day = 120`,
  { env: KEYS.env },
)
const ask = (model, word, key = "boss") =>
  server.json(
    "/v1/messages",
    {
      model,
      max_tokens: 9,
      top_k: 3,
      system: `${filler(900)} Be ${word}. ${filler(900)}`,
      messages: [user(HEBREW)],
    },
    as(key),
  )
await ask(LONG, "brief", "guest")
await ask("nope", "brief")
await ask(LONG, "brief")
const reply = await ask("first", "kind")
const request = (tab) => new URL(pageOf(server, reply, tab)).hash

/** Each view, with something that it shows only when it is whole. */
const VIEWS = {
  list: ["#requests", ".list"],
  summary: [request("summary"), "del"],
  conversation: [request("conversation"), ".turn.answer"],
  changes: [request("changes"), "[aria-label=Changes]"],
  raw: [request("raw"), "[aria-label='The backend got']"],
  models: ["#models", ".models"],
  usage: ["#usage", "[aria-label='Usage by day']"],
  keys: ["#keys", "meter"],
  connect: ["#connect", ".guides article"],
  playground: ["#playground", ".counts span"],
}

/** The elements that stick out of the window, or whose text is cut off with no way to scroll to it. */
function overflowing() {
  return [...document.querySelectorAll("body *:not(option, optgroup, select, input, textarea)")]
    .filter((element) => element.checkVisibility())
    .filter(
      (element) =>
        element.getBoundingClientRect().right > innerWidth ||
        (element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1),
    )
    .map((element) => element.outerHTML.slice(0, 120))
}

describe.each([
  ["phone", 390, 844, "light"],
  ["phone-dark", 390, 844, "dark"],
  ["laptop", 1366, 768, "light"],
  ["desktop-dark", 1920, 1080, "dark"],
])("%s", (name, width, height, colorScheme) => {
  test("every view fits the window, and passes the accessibility check", { timeout: 300_000 }, async () => {
    const { page, violations, picture } = await open(server.url, { viewport: { width, height }, colorScheme })
    await unlock(page)
    const found = {}
    for (const [view, [hash, whole]] of Object.entries(VIEWS)) {
      await page.goto(`${server.url}/${hash}`)
      if (view === "playground") {
        await page.getByLabel("Message").fill(HEBREW)
        await page.keyboard.press("Enter")
      }
      await page.locator(whole).first().waitFor()
      await picture(`${name}-${view}`)
      const faults = [...(await page.evaluate(overflowing)), ...(await violations())]
      if (faults.length > 0) found[view] = faults
    }
    expect(found).toEqual({})
    const background = await page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor)
    expect(Number(/\d+/.exec(background)[0]) < 128).toBe(colorScheme === "dark")
  })
})

test.each([
  [1366, 768],
  [390, 844],
])(
  "at %i × %i a chosen request is on the screen, and its long name can be read whole",
  async (width, height) => {
    const { page, shows } = await open(`${server.url}/#requests?key=guest`, { viewport: { width, height } })
    await unlock(page)
    await shows(".list .name").toBe(LONG)
    await page.locator(".list a").click()
    await shows(".detail h2").toContain(LONG)
    const facts = await page.locator(".detail .facts").boundingBox()
    expect(facts.y).toBeGreaterThan(0)
    expect(facts.y + facts.height).toBeLessThan(height)
    if (width < 800) await page.getByRole("link", { name: "All requests" }).click()
    await page.locator(".list").waitFor()
  },
)

test.each([
  ["conversation", ".turn.user"],
  ["raw", "[aria-label='The client sent']"],
])("in the %s tab, right-to-left text ends on its left", async (tab, selector) => {
  const { page } = await open(pageOf(server, reply, tab))
  await unlock(page)
  const [first, last] = await page.locator(selector).evaluate((box, text) => {
    const nodes = document.createTreeWalker(box, NodeFilter.SHOW_TEXT)
    while (!nodes.nextNode().data.includes(text));
    const start = nodes.currentNode.data.indexOf(text)
    return [start, start + text.length - 1].map((at) => {
      const range = new Range()
      range.setStart(nodes.currentNode, at)
      range.setEnd(nodes.currentNode, at + 1)
      return range.getBoundingClientRect().x
    })
  }, HEBREW)
  expect(last).toBeLessThan(first)
})

test("on a phone, a request from far down the list opens at its top, and going back returns to its row", async () => {
  for (let n = 0; n < 25; n++) await ask("nope", "brief")
  const { page, follow } = await open(server.url, { viewport: { width: 390, height: 600 } })
  await unlock(page)
  const row = page.locator(".list a").last()
  const isInView = (locator) => expect.poll(() => locator.boundingBox().then(({ y }) => y >= 0 && y < 600))
  await row.click()
  await page.getByLabel("Answer").waitFor()
  await isInView(page.locator(".detail h2")).toBe(true)
  await follow("← All requests")
  await isInView(row).toBe(true)
})
