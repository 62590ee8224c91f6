import { describe, expect, test } from "vitest"
import { events } from "../support/clients.js"
import { filler, greedy, modelsToml, random, scripted, user } from "../support/engine.js"
import { serve } from "../support/server.js"
import { translate } from "../support/translate.js"

const server = await serve(
  modelsToml({ noise: await random(), lines: await scripted(["One", " line\n", "Two"]) }),
)
const messages = [user("Hi")]
const ROUTES = {
  "/v1/chat/completions": (text) => ({ messages: [user(text)] }),
  "/v1/completions": (prompt) => ({ prompt }),
  "/completion": (prompt) => ({ prompt }),
}

async function stream(path, body) {
  const reply = await server.request(path, {
    model: "noise",
    max_tokens: 3,
    ignore_eos: true,
    stream: true,
    ...body,
  })
  return events(await reply.text()).filter((event) => event !== "[DONE]")
}

describe.each(Object.keys(ROUTES))("%s", (path) => {
  test("has timings in a whole reply, and in a stream's last event", async () => {
    const body = ROUTES[path]("Hi")
    const whole = await server.json(path, { ...body, model: "noise", max_tokens: 3, ignore_eos: true })
    const streams = [
      await stream(path, body),
      await stream(path, { ...body, stream_options: { include_usage: true } }),
    ]
    for (const { timings } of [whole.body, ...streams.map((all) => all.at(-1))]) {
      expect(timings.predicted_n).toBe(3)
      expect(timings.predicted_per_second).toBeCloseTo(3000 / timings.predicted_ms)
    }
  })

  test("reports the prompt's progress before the answer, if asked to", async () => {
    const body = ROUTES[path](filler(1500, path))
    const progressIn = (all) => all.flatMap(({ prompt_progress }) => prompt_progress ?? [])
    const cold = await stream(path, { ...body, return_progress: true })
    const steps = progressIn(cold).map(({ processed }) => processed)
    const { prompt_n, cache_n } = cold.at(-1).timings
    expect(steps.length).toBeGreaterThan(1)
    expect(steps).toEqual([...new Set(steps)].sort((a, b) => a - b))
    expect(progressIn(cold).at(-1)).toMatchObject({
      total: prompt_n + cache_n,
      processed: prompt_n + cache_n,
      cache: cache_n,
    })
    expect(cold.findLastIndex((event) => event.prompt_progress)).toBeLessThanOrEqual(steps.length)
    expect(progressIn(await stream(path, body))).toEqual([])
  })
})

test("t_max_predict_ms ends the answer with its line, once the time has passed", async () => {
  const ask = async (t_max_predict_ms) =>
    (await server.json("/v1/chat/completions", { model: "lines", messages, t_max_predict_ms })).body
      .choices[0]
  expect(await ask(0.0001)).toMatchObject({ message: { content: "One line\n" }, finish_reason: "length" })
  for (const ms of [0, 600_000]) expect((await ask(ms)).message.content).toBe("One line\nTwo")
})

test("a json_schema beside the messages constrains the answer", async () => {
  const json_schema = { enum: ["teal"] }
  const { body } = await server.json("/v1/chat/completions", {
    model: "noise",
    messages,
    json_schema,
    reasoning_effort: "none",
    max_tokens: 50,
  })
  expect(JSON.parse(body.choices[0].message.content)).toBe("teal")
})

describe("samplers", () => {
  async function write(more) {
    const body = { model: "noise", messages, max_tokens: 24, logit_bias: { 65: 30, 66: 15 }, ...more }
    return (await greedy(server, body)).text
  }
  const REPEATED = "A".repeat(24)

  test("DRY ends a repetition that is longer than allowed, unless a breaker is in it", async () => {
    const dry = { dry_multiplier: 1000, dry_allowed_length: 4 }
    expect(await write(dry)).toMatch(/^A{5}B/)
    for (const off of [
      { dry_sequence_breakers: ["A"] },
      { dry_sequence_breakers: '"A"' },
      { dry_penalty_last_n: 0 },
    ])
      expect(await write({ ...dry, ...off })).toBe(REPEATED)
  })

  test("XTC removes the likeliest token, if another is above the threshold too", async () => {
    const xtc = { xtc_probability: 1, logit_bias: { 65: 40, 66: 35 } }
    expect(await write({ ...xtc, xtc_threshold: 1e-6 })).toBe("B".repeat(24))
    expect(await write({ ...xtc, xtc_threshold: 0.5 })).toBe(REPEATED)
  })

  test("repeat_last_n is the window of the repetition penalty", async () => {
    const penalty = { repeat_penalty: 1000, logit_bias: { 65: 60, 66: 30 } }
    expect(await write({ ...penalty, repeat_last_n: 1 })).toBe("AB".repeat(12))
    expect(await write({ ...penalty, repeat_last_n: 0 })).toBe(REPEATED)
    expect(await write({ ...penalty, repeat_last_n: 2 ** 40 })).toBe(
      await write({ ...penalty, repeat_last_n: -1 }),
    )
  })

  test("reach a provider of the same protocol, and are losses elsewhere unless they are off", () => {
    const on = { dry_multiplier: 0.8, xtc_probability: 0.5 }
    expect(translate("openai-chat", "openai-chat", { messages, ...on }).body).toMatchObject(on)
    const lost = (fields) =>
      translate("openai-chat", "gemini", { messages, dry_base: 1.75, ...fields }).losses
    expect(JSON.stringify(lost(on))).toMatch(/dry_multiplier.*xtc_probability/)
    expect(lost({ dry_multiplier: 0, xtc_probability: 0 })).toEqual([])
  })
})
