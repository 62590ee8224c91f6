import { expect, test } from "vitest"
import { modelsToml, scripted } from "../support/engine.js"
import { chatAnswer, heldStream, PROTOCOLS, scriptedProvider, sse } from "../support/provider.js"
import { serve } from "../support/server.js"
import { open, providerToml } from "./browser.js"

const provider = await scriptedProvider()
provider.models = { data: [{ id: "big-1" }, { id: "small-2" }] }
const server = await serve(
  `${modelsToml({ coder: await scripted(["<think>", "Hm.", "</think>", "Bon", "jour."]) })}${providerToml("cloud", provider)}[models.smart]\nprovider = "cloud"`,
)
const LAST = ".answer:last-child"
const chats = () => provider.requests.filter(({ body }) => body)

async function openPlayground(model, url = server.url) {
  const opened = await open(`${url}/#playground`)
  const { page, choose, shows } = opened
  await shows("select").toContain("big-1")
  if (model) await choose("Model", model)
  async function say(text) {
    await page.getByLabel("Message").fill(text)
    await page.keyboard.press("Enter")
  }
  return { ...opened, say }
}

test("it chats through every protocol, with each answer's counts and why it ended", async () => {
  const { page, say, shows, choose } = await openPlayground()
  for (const [turn, protocol] of PROTOCOLS.entries()) {
    await choose("Protocol", protocol)
    await say(`Through ${protocol}`)
    await shows(`.answer >> nth=${turn}`).toMatch(/Hm\..*Bonjour\..*ended its answer.*\d+ in.*\d+ out/s)
    expect((await server.json("/inspector/overview")).body.requests[0].protocol).toBe(protocol)
  }
  await page.getByLabel("Max tokens").fill("2")
  await say("Again")
  await shows(LAST).toMatch(/cut off at the token limit.*2 out/s)
  await page.getByRole("link", { name: "Inspect" }).last().click()
  await shows("[aria-label=Answer]").toContain("cut off at the token limit")
  await page.goBack()
  await shows(".log").toContain("Through gemini")
})

test("with n = 2 both choices are shown, here and in the request, and a protocol without n says so", async () => {
  const { page, say, shows, showsAll, choose, follow } = await openPlayground("smart")
  const delta = (index, content, finish_reason = null) => ({
    choices: [{ index, delta: { content }, finish_reason }],
  })
  provider.reply = sse(
    delta(0, "Hea"),
    delta(1, "Tai"),
    delta(0, "ds", "stop"),
    delta(1, "ls", "length"),
    "[DONE]",
  )
  await page.getByLabel("Choices (n)").fill("2")
  await say("Toss a coin")
  const both = [
    expect.stringMatching(/Choice 1\s+Heads\s+The model ended/),
    expect.stringMatching(/Choice 2\s+Tails\s+.*token limit/),
  ]
  await showsAll(".log .choice").toEqual(both)
  expect(provider.last.body.n).toBe(2)
  await follow("Inspect")
  await showsAll(".detail .choice").toEqual(both)
  await page.goBack()
  provider.reply = chatAnswer()
  await choose("Protocol", "anthropic")
  await say("Again")
  await shows(LAST).toContain("cannot send n")
})

test("a double click sends once, and a stopped answer keeps its text and says what it used", async () => {
  const { page, say, shows } = await openPlayground("smart")
  heldStream(provider)
  const before = chats().length
  await page.getByLabel("Message").fill("Go on")
  await page.getByRole("button", { name: "Send" }).dblclick()
  await shows(LAST).toBe("Begun")
  await page.getByRole("button", { name: "Stop" }).click()
  await shows(LAST).toMatch(/Begun\s+You stopped the answer\.\s+about \d+ in\s+about 2 out/)
  await expect.poll(() => [chats().length - before, server.log().at(-1).status]).toEqual([1, 499])

  provider.reply = { status: 400, body: { error: { message: "No thanks" } } }
  await say("And then?")
  await shows(LAST).toContain("No thanks")
  expect(provider.last.body.messages.map(({ content }) => content)).toEqual(["Go on", "Begun", "And then?"])
  expect(await page.getByLabel("Message").inputValue()).toBe("And then?")
})

test("it follows a long answer, until the reader scrolls up", async () => {
  const { page, say, shows } = await openPlayground("smart")
  let write
  provider.reply = (response) => {
    write = (word) => response.write(sse({ choices: [{ delta: { content: `${word}\n`.repeat(100) } }] }))
    write("first")
  }
  const log = page.getByRole("log")
  const fromEnd = () => log.evaluate((box) => box.scrollHeight - box.clientHeight - box.scrollTop)
  await say("Go on")
  await shows(LAST).toContain("first")
  write("second")
  await shows(LAST).toContain("second")
  await expect.poll(fromEnd).toBeLessThan(2)
  await log.evaluate(
    (box) =>
      new Promise((resolve) => {
        box.addEventListener("scroll", resolve)
        box.scrollTo(0, 300)
      }),
  )
  write("third")
  await shows(LAST).toContain("third")
  await log.evaluate(
    () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))),
  )
  expect(await log.evaluate((box) => box.scrollTop)).toBe(300)
})

test("with providers alone, the names to pick and to copy are those that the provider lists", async () => {
  const silent = await scriptedProvider()
  const bare = await serve(providerToml("cloud", provider) + providerToml("silent", silent))
  const { page, say, shows, choose, follow, copy } = await openPlayground(undefined, bare.url)
  expect(await page.getByLabel("Model", { exact: true }).locator("option").allInnerTexts()).toEqual([
    "cloud/big-1",
    "cloud/small-2",
    "Another name…",
  ])
  provider.reply = chatAnswer()
  await say("Hi")
  await shows(LAST).toMatch(/Hello.*Inspect/s)
  expect(provider.last.body.model).toBe("big-1")
  await choose("Model", "")
  await page.getByLabel("Model's name").fill("cloud/unlisted")
  await say("Hi")
  await expect.poll(() => provider.last.body.model).toBe("unlisted")
  await follow("Connect")
  expect(await copy("Copy the settings for Claude Code")).toMatch(new RegExp(`${bare.url}.*cloud/big-1`, "s"))
})
