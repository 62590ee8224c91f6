import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { expect, test } from "vitest"
import { filler, system, user } from "../support/engine.js"
import { chatAnswer, heldStream, scriptedProvider, sse, TURNS } from "../support/provider.js"
import { serve } from "../support/server.js"
import { open, pageOf, providerToml } from "./browser.js"

const KEY = "sk-Zq81xT0pLm42Vb77Nn3Kd9"
const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'
const provider = await scriptedProvider()
const server = await serve(
  `${providerToml("cloud", provider, 'retries = 2\napi_key_env = "KEY"')}
[models.smart]\nprovider = "cloud"\nprice = { input = 3000, cached_input = 300, output = 15000 }`,
  { env: { KEY } },
)
const ask = (body, headers = {}) => server.json("/v1/messages", { max_tokens: 4000, ...body }, headers)
const chat = (body, headers = {}) => server.json("/v1/chat/completions", body, headers)

test("a request that was tried three times shows each try's status, time and error, and its cost", async () => {
  const failures = [
    [503, MARKUP],
    [429, "Slow down"],
  ]
  provider.reply = (response) => {
    const [status, body] = failures.shift() ?? [200, TURNS["openai-chat"]]
    response.writeHead(status).end(body)
  }
  const { page, shows, showsAll } = await open(pageOf(server, await ask({ messages: [user("Hi")] })))
  await showsAll("[aria-label=Tries] li").toEqual([
    expect.stringMatching(/^503\s+cloud\/smart [\d.]+ m?s\s.*<img src=x.*tried again/s),
    expect.stringMatching(/^429\s+cloud\/smart [\d.]+ m?s\s.*Slow down.*tried again/s),
    expect.stringMatching(/^200\s+cloud\/smart [\d.]+ m?s$/),
  ])
  await shows("[aria-label=Timeline]").toMatch(/Failed try.*Failed try.*no times of its own/s)
  await shows(".facts").toMatch(/Cost\s+\$0\.36/)
  await shows("[aria-label=Answer]").toMatch(
    /Thinking\s+Let me think.*Checking.*weather.*"city": "Zürich".*call a tool/s,
  )
  expect([await page.locator("main img, main b").count(), await page.title()]).toEqual([0, "Dragoman"])
})

test("each loss says what, why, whether it matters and what to change, and a repair stands apart", async () => {
  provider.reply = chatAnswer()
  const call = {
    role: "assistant",
    content: [{ type: "tool_use", id: "c1", name: "weather", input: { city: MARKUP } }],
  }
  const reply = await ask({
    top_k: 3,
    thinking: { type: "enabled", budget_tokens: 2000 },
    system: "Answer as briefly as you can.",
    tools: [{ name: "weather", input_schema: { type: "object" } }],
    messages: [user(MARKUP), call, user("Never mind")],
  })
  const { page, shows, showsAll, follow } = await open(pageOf(server, reply))
  await showsAll("[aria-label=Losses] li").toEqual([
    expect.stringMatching(
      /dropped\s+top_k.*no such sampling setting.*seldom matters.*accepts = \["top_k"\]/s,
    ),
    expect.stringMatching(/changed\s+reasoning.*takes no budget.*more or fewer tokens.*Ask for an effort/s),
  ])
  await shows("[aria-label='Repaired or learnt']").toContain("a tool call without its result")

  await follow("Conversation")
  await showsAll(".turn").toEqual(
    [
      /^Tools\s+weather/,
      /^System\s+Answer as/,
      /^User.*<b>bold/s,
      /^Assistant.*Tool call weather.*"city"/s,
      /Never mind/,
      /^Answer\s+Hello/,
    ].map((pattern) => expect.stringMatching(pattern)),
  )
  expect(await page.locator("main img, main b").count()).toBe(0)

  await follow("Changes")
  await showsAll("tbody tr").toEqual(
    expect.arrayContaining(
      [
        /^removed\s+top_k\s+3/,
        /^added\s+–\s+reasoning_effort/,
        /^moved\s+system\s.*messages\[0\]\.content/s,
      ].map((pattern) => expect.stringMatching(pattern)),
    ),
  )
  await shows("table").not.toContain("Never mind")
})

test("the curl command sends the same bytes again, whatever they are to a shell", async () => {
  provider.reply = chatAnswer()
  const body = `{"contents": [{"parts": [{"text": "it's $(echo x) \`y\` %s \\\\n \\n é"}]}]}\n`
  const first = await server.request(
    "/v1beta/models/smart:streamGenerateContent?alt=sse&key=from-the-url-1",
    body,
  )
  await first.text()
  const { copy } = await open(pageOf(server, first))
  const command = await copy("Copy as curl")
  const { stdout } = await promisify(execFile)("bash", ["-c", command], { env: { PATH: process.env.PATH } })
  expect(stdout).toMatch(/^data: .*Hello/s)
  expect(command).not.toContain("from-the-url")
  const [{ id }] = (await server.json("/inspector/overview")).body.requests
  expect(id).not.toBe(first.headers.get("request-id"))
  expect((await server.json(`/inspector/requests/${id}`)).body.received).toBe(body)
})

test("a malformed body is shown as it was sent, and a placeholder key hides nothing", async () => {
  const body = '{"model":  "smart",\n   messages: [ dragoman says hello , whatever ]'
  await chat(body, { authorization: "Bearer whatever" })
  const { shows, page } = await open(
    pageOf(server, await chat(body, { authorization: "Bearer dragoman" }), "raw"),
  )
  await shows("[aria-label='The client sent']").toContain("hello")
  expect(await page.getByLabel("The client sent", { exact: true }).textContent()).toBe(body)
})

test("at a provider, a changed early word is shown in its context, and a key across the excerpt's cut is hidden", async () => {
  provider.reply = chatAnswer()
  const turn = (word) =>
    chat({
      messages: [system(`You are a ${word} helper. ${filler(215)} ${KEY} ${filler(3000)}`), user("Hi")],
    })
  await turn("careful")
  const reply = await turn("cheerful")
  const { page, shows, showsAll, follow } = await open(pageOf(server, reply))
  await showsAll("del, ins").toEqual(["careful", "cheerful"])
  await showsAll(".excerpt").toEqual([
    expect.stringMatching(/^You are a careful helper/),
    expect.stringMatching(/^You are a cheerful helper/),
  ])
  await shows("[aria-label=Cache]").toMatch(/not reported.*did not say.*messages\[0\]\.content/s)
  const { cache } = (await server.json(`/inspector/requests/${reply.headers.get("request-id")}`)).body
  expect(cache.change.was).toContain("[key]")
  await follow("Raw bodies")
  await shows("[aria-label='The backend got']").toContain("cheerful")
  expect(await page.content()).not.toContain(KEY.slice(0, 5))
  await follow("Summary")
  await follow("Open the earlier request")
  await follow("Conversation")
  await shows(".turn").toContain("careful")
})

test("a provider's own times become the timeline's prefill and decode", async () => {
  const last = { choices: [{ delta: { content: "Hi" }, finish_reason: "stop" }] }
  const counts = {
    choices: [],
    usage: { prompt_tokens: 11, completion_tokens: 7 },
    timings: { prompt_ms: 120, predicted_ms: 60 },
  }
  provider.reply = (response) => setTimeout(() => response.end(sse(last, counts, "[DONE]")), 250)
  const { shows } = await open(pageOf(server, await chat({ messages: [user("Hi")] })))
  await shows("[aria-label=Timeline]").toMatch(
    /Wait for the provider.*Prefill\s+120 ms\s+11 tokens\s+Decode\s+60 ms\s+7 tokens$/s,
  )
})

test("a body of 1 MB is neither drawn nor fetched again while its answer streams, and keeps its place", async () => {
  const finish = heldStream(provider)
  const messages = Array.from({ length: 200 }, (_, n) => ({
    role: n % 2 ? "assistant" : "user",
    content: filler(5000, `m${n}`),
  }))
  const reply = await server.request("/v1/chat/completions", {
    stream: true,
    messages: [...messages, user("The end")],
  })
  const { page, shows, polls, follow } = await open(pageOf(server, reply, "raw"))
  const body = page.getByLabel("The client sent", { exact: true })
  await body.waitFor()
  const fetched = []
  page.on("request", (request) => /requests\/\w+$/.test(request.url()) && fetched.push(request.url()))
  await body.evaluate((box) => box.scrollTo(0, 100_000))
  await polls(1)
  const top = await body.evaluate((box) => {
    window.changes = 0
    new MutationObserver(() => window.changes++).observe(box.parentElement, {
      subtree: true,
      childList: true,
      characterData: true,
    })
    return box.scrollTop
  })
  await chat({ model: "nope", messages: [user("Hi")] })
  await shows(".list .name").toBe("nope")
  await polls(2)
  expect(fetched).toEqual([])
  finish()
  await reply.text()
  await shows(".detail header").toContain("200")
  await polls(1)
  expect(top).toBeGreaterThan(50_000)
  expect(await body.evaluate((box) => [box.scrollTop, window.changes])).toEqual([top, 0])
  const laidOut = await body.evaluate(
    (box) => [...box.querySelectorAll(".lazy")].filter((block) => block.offsetHeight !== 1800).length,
  )
  expect(laidOut).toBeLessThan(10)

  await follow("Conversation")
  await shows(".turns").toMatch(
    /Show all 5,000 characters.*Show 100 of 186 more turns.*The end.*Begun and ended/s,
  )
})

test("the newest request is followed until the reader touches it", async () => {
  provider.reply = chatAnswer("First answer")
  const { page, shows } = await open(server.url)
  await chat({ messages: [user("Hi")] })
  await shows("[aria-label=Answer]").toContain("First answer")
  await page.getByText("First answer").click()
  await chat({ model: "later", messages: [user("Hi")] })
  await shows(".list .name").toBe("later")
  await shows("[aria-label=Answer]").toContain("First answer")
})
