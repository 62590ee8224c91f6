import { expect, test } from "vitest"
import { holds, replyText, requestText } from "../adapters/numbers/wire.js"
import { RESPONSES_CALLS } from "../adapters/vendor-tools/examples.js"
import { openai } from "../support/clients.js"
import { scriptedProvider } from "../support/provider.js"
import { KEY, keyTable, startMachine, startWorker, TOKEN } from "./setup.js"

const provider = await scriptedProvider()
const modelToml = (name) => `
[providers.${name}]\nprotocol = "anthropic"\nbase_url = "${provider.url}"
[models.${name}]\nprovider = "${name}"
`
const worker = await startWorker({
  DRAGOMAN_TUNNEL_TOKEN: TOKEN,
  KEY_me: KEY,
  DRAGOMAN_CONFIG: modelToml("worker") + keyTable("me"),
})
await startMachine(worker, modelToml("machine"))

const ARGS = '{"all":[1234567890123456789,1e400,1.0]}'
const MODELS = ["worker", "machine"]

test.each(MODELS)("the %s's model gets every digit, also of a stored history", async (model) => {
  const post = async (path, body) =>
    (await fetch(`${worker.url}${path}?key=${KEY}`, { method: "POST", body })).text()
  const turn = { args: ARGS, result: '{"id":98765432109876543210}', constant: "1.50" }
  provider.reply = replyText("anthropic", ARGS)
  expect(await post("/v1/messages", requestText("anthropic", turn, model))).toContain(`"input":${ARGS}`)

  const { id } = JSON.parse(await post("/v1/responses", requestText("openai-responses", turn, model)))
  const input = [{ type: "function_call_output", call_id: "c2", output: "Done" }]
  await openai(worker.url).responses.create({ model, previous_response_id: id, input })
  expect(provider.last.text.split(`"input":${ARGS}`)).toHaveLength(3)
  expect(holds(provider.last.text, turn.result)).toBe(true)
})

test.each(MODELS)("the %s's model runs OpenAI's shell", async (model) => {
  const [{ tool, values, item, output }] = RESPONSES_CALLS
  const call = { type: "tool_use", id: "c1", name: "shell", input: values }
  provider.reply = { type: "message", content: [call], stop_reason: "tool_use" }
  const { responses } = openai(worker.url)
  const first = await responses.stream({ model, tools: [tool], input: "Go" }).finalResponse()
  expect(first.output).toMatchObject([item])
  const input = [{ ...output, call_id: "c1" }]
  await responses.create({ model, tools: [tool], previous_response_id: first.id, input })
  expect(provider.last.body.messages[1].content).toMatchObject([call])
  expect(provider.last.text).toContain("Exit code: 2")
})
