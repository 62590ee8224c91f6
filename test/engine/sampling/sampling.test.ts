import { expect, test } from "vitest"
import { greedy, modelsToml, random, scripted, user } from "../../support/engine.js"
import { serve } from "../../support/server.js"

const plain = await random()
const advised = await random({ metadata: { "general.sampling.top_k": 1 } })
const server = await serve(
  modelsToml({ plain, advised, brief: await scripted(["Hi"]) }) +
    modelsToml({ configured: advised }, "top_k = 0") +
    modelsToml({ cold: plain }, "temperature = 0"),
)

const messages = [user("Hello")]

async function tokens(body) {
  const { trace } = await greedy(server, {
    model: "plain",
    messages,
    temperature: undefined,
    max_tokens: 40,
    ...body,
  })
  return trace.map(({ bytes }) => bytes.join())
}

const distinct = (list) => new Set(list).size

test("a seed repeats an answer, and without one answers differ", async () => {
  expect(await tokens({ seed: 7 })).toEqual(await tokens({ seed: 7 }))
  expect(await tokens({ seed: 7 })).not.toEqual(await tokens({ seed: 8 }))
  expect(await tokens({})).not.toEqual(await tokens({}))
})

test.each([{ top_k: 1 }, { top_p: 0.0001 }, { min_p: 1 }, { nvext: { greed_sampling: true } }])(
  "%o leaves only the likeliest token",
  async (setting) => {
    expect(await tokens(setting)).toEqual(await tokens({ temperature: 0 }))
  },
)

test("the request overrides the configuration, which overrides the GGUF's recommendation", async () => {
  const likeliest = await tokens({ temperature: 0 })
  expect(await tokens({ model: "advised" })).toEqual(likeliest)
  expect(await tokens({ model: "configured" })).not.toEqual(likeliest)
  expect(await tokens({ model: "configured", top_k: 1 })).toEqual(likeliest)
  expect(await tokens({ model: "cold" })).toEqual(likeliest)
})

test.each([{ presence_penalty: 50 }, { frequency_penalty: 50 }, { repeat_penalty: 1000 }])(
  "%o keeps tokens from repeating",
  async (penalty) => {
    const favoured = { temperature: 0, logit_bias: { 1: 8 } }
    expect(distinct(await tokens(favoured))).toBeLessThan(5)
    expect(distinct(await tokens({ ...favoured, ...penalty }))).toBe(40)
  },
)

test("logit_bias forces and bans, and refuses an id that the model lacks", async () => {
  expect(new Set(await tokens({ logit_bias: { 65: 100 } }))).toEqual(new Set(["65"]))
  const [first] = await tokens({ temperature: 0 })
  expect(await tokens({ temperature: 0, logit_bias: { [first]: -100 } })).not.toContain(first)
  const { status, body } = await server.json("/v1/chat/completions", { messages, logit_bias: { 99999: 1 } })
  expect([status, body.error.param]).toEqual([400, "logit_bias"])
})

test("min_tokens keeps an answer from ending early", async () => {
  const written = async (body) =>
    (await server.json("/v1/chat/completions", { model: "brief", messages, ...body })).body.usage
      .completion_tokens
  expect([await written({}), await written({ min_tokens: 9 })].map((count) => count >= 9)).toEqual([
    false,
    true,
  ])
})

test("log probabilities are the model's own, whatever the sampling", async () => {
  const first = async (body) =>
    (
      await server.json("/v1/chat/completions", {
        messages,
        max_tokens: 1,
        ignore_eos: true,
        logprobs: true,
        top_logprobs: 100,
        ...body,
      })
    ).body.choices[0].logprobs.content[0]
  const likeliest = await first({ temperature: 0 })
  const chances = likeliest.top_logprobs.map(({ logprob }) => Math.exp(logprob))
  expect(chances).toEqual(chances.toSorted((a, b) => b - a))
  const mass = chances.reduce((a, b) => a + b)
  expect(mass > 100 / 267 && mass < 1).toBe(true)
  expect(likeliest.logprob).toBe(likeliest.top_logprobs[0].logprob)
  const { bytes, logprob } = likeliest.top_logprobs.findLast((one) => one.bytes.length === 1)
  const forced = await first({ temperature: 2, top_k: 3, logit_bias: { [bytes[0]]: 100 } })
  expect([forced.bytes, forced.logprob]).toEqual([bytes, expect.closeTo(logprob, 3)])
})

test("n gives that many different answers, and counts the prompt once", async () => {
  const ask = async (n) =>
    (await server.json("/v1/chat/completions", { messages, n, max_tokens: 10, ignore_eos: true, seed: 1 }))
      .body
  const [one, six] = [await ask(1), await ask(6)]
  expect(six.choices.map(({ index }) => index)).toEqual([0, 1, 2, 3, 4, 5])
  expect(distinct(six.choices.map(({ message }) => message.content))).toBe(6)
  expect(six.usage).toMatchObject({ prompt_tokens: one.usage.prompt_tokens, completion_tokens: 60 })
  expect(six.usage.extra.decode_tokens_per_s).toBeGreaterThan(0)
})

test("the usage and the log say how many drafted tokens were accepted", async () => {
  const asked = { messages, max_tokens: 333, temperature: 0, logit_bias: { 65: 100 } }
  const { usage } = (await server.json("/v1/chat/completions", asked)).body
  const { accepted_prediction_tokens: accepted, rejected_prediction_tokens } = usage.completion_tokens_details
  expect([accepted > 0, rejected_prediction_tokens]).toEqual([true, 0])
  await expect
    .poll(() => server.log().find(({ output_tokens }) => output_tokens === 333))
    .toMatchObject({ draft_tokens: accepted, accepted_draft_tokens: accepted })
})
