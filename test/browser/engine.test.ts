import { expect, test } from "vitest"
import { begun, ENDLESS, filler, modelsToml, random, system, user } from "../support/engine.js"
import { serve } from "../support/server.js"
import { open, pageOf } from "./browser.js"

const toml = modelsToml({ coder: await random({ context: 16_384 }) }, "parallel = 1")
const ask = (server, prompt, more = {}) =>
  server.json("/v1/chat/completions", {
    messages: [system(prompt), user("Hi")],
    max_tokens: 2,
    ignore_eos: true,
    ...more,
  })
const prompt = (word) => `You are a ${word} helper. ${filler(600)}`
let server = await serve(toml)

/** Opens a request, and checks that the page gives the counts that the client got. */
async function openCache(reply) {
  const opened = await open(pageOf(server, reply))
  const { prompt_tokens: all, prompt_tokens_details: details } = reply.body.usage
  await opened.shows("[aria-label=Cache]").toContain(`reused ${details.cached_tokens} of ${all} tokens`)
  return opened
}

test("one early word of a long system prompt is changed: the old and the new word are shown in their context", async () => {
  await ask(server, prompt("careful"))
  const { shows, showsAll, follow } = await openCache(await ask(server, prompt("cheerful")))
  await shows("[aria-label=Cache] .pill").toBe("miss")
  await showsAll("del, ins").toEqual(["careful", "cheerful"])
  await shows(".excerpt").toMatch(/^<\|im_start\|>system\nYou are a careful helper\. /)
  await follow("Changes")
  await showsAll("ins").toEqual([
    "<|im_start|>system\n",
    "<|im_end|>\n<|im_start|>user\n",
    "<|im_end|>\n<|im_start|>assistant\n",
  ])
})

test("after a restart, a new prompt is a miss, and an old one is a hit from disk and then from memory", async () => {
  await server.program.stop()
  server = await serve(toml, { home: server.home })
  for (const [text, more, outcome, reason] of [
    [filler(500, "other"), {}, "miss", "differs from the nearest cached one"],
    [prompt("cheerful"), {}, "hit, from disk", "restored from disk"],
    [prompt("cheerful"), {}, "hit", "from memory"],
    [prompt("cheerful"), { cache_prompt: false }, "miss", "turned the cache off"],
    [prompt("cheerful"), { cache_salt: "new" }, "miss", "nothing cached"],
  ]) {
    const { page, shows } = await openCache(await ask(server, text, more))
    await shows("[aria-label=Cache] .pill").toBe(outcome)
    await shows("[aria-label=Cache]").toContain(reason)
    expect(await page.locator(".excerpt").count()).toBe(reason.startsWith("differs") ? 2 : 0)
    await page.close()
  }
})

test("the timeline shows a load and a wait in the queue, and an answer that was cut off has the engine's counts", async () => {
  await server.json("/admin/unload", { model: "coder" })
  const running = await begun(server, ENDLESS)
  const waiting = ask(server, "Wait")
  const { page, shows, follow } = await open(server.url)
  await shows("[aria-label=Timeline]").toMatch(/Queue\s+[\d.]+ m?s$/)
  await follow("Models")
  await shows(".models").toMatch(/coder.*loaded.*CPU, 1 thread.*Memory.*1 running, 1 waiting.*Cache/s)
  running.hangUp()
  await page.goto(pageOf(server, await waiting))
  await shows("[aria-label=Timeline]").toMatch(/Queue.*Prefill.*Decode.*2 tokens/s)
  await shows("[aria-label=Timeline]").not.toContain("Load")
  await page.locator(".list a", { hasText: "stopped" }).click()
  await shows("[aria-label=Timeline]").toMatch(/Load the model.*Prefill.*Decode/s)
  await shows(".detail").toMatch(/Tokens in\s+\d+.*Tokens out\s+[1-9][\d,]*\s.*hung up/s)
})

test("the timeline gives the engine's own count of drafted tokens", async () => {
  // With only letters, each token is one character, and the answer can be sent back as a prediction.
  const logit_bias = Object.fromEntries(Array.from({ length: 26 }, (_, at) => [97 + at, 30]))
  const asked = { logit_bias, max_tokens: 200, temperature: 0 }
  const { content } = (await ask(server, "Write", asked)).body.choices[0].message
  // Whether a draft pays depends on the times of earlier steps. A model that was just loaded tries one anyway.
  await server.json("/admin/unload", { model: "coder" })
  const reply = await ask(server, "Write", { ...asked, prediction: { type: "content", content } })
  const { accepted_prediction_tokens: accepted, rejected_prediction_tokens: rejected } =
    reply.body.usage.completion_tokens_details
  expect(accepted).toBeGreaterThan(0)
  const { shows } = await open(pageOf(server, reply))
  await shows("[aria-label=Timeline]").toContain(
    `200 tokens; ${accepted} of ${accepted + rejected} drafted were accepted`,
  )
})
