import { describe, expect, test } from "vitest"
import { events } from "../support/clients.js"
import { filler, modelsToml, random, scripted, user } from "../support/engine.js"
import { serve } from "../support/server.js"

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
