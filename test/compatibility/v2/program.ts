import { AnthropicAdapter, createApp, type LogEntry, Losses, OpenAIChatAdapter } from "dragoman"
import { Hono } from "hono"

// The exports are those of v1, whose program uses them all. This one uses what the app has gained since.

declare const process: { argv: string[] }

const config = `
[providers.cloud]
protocol = "anthropic"
base_url = "${process.argv[2]}"

[models.smart]
provider = "cloud"
price = { input = 3, output = 15 }

[[keys]]
name = "boss"
key_env = "BOSS"
admin = true
`
const log: LogEntry[] = []
const app = new Hono().route(
  "/llm",
  createApp({ config, env: { BOSS: "boss" }, log: (entry) => log.push(entry) }),
)

async function ask(key: string, path: string, body?: object) {
  const headers = { authorization: `Bearer ${key}` }
  const response = await app.request(`/llm${path}`, {
    method: body ? "POST" : "GET",
    headers,
    body: JSON.stringify(body),
  })
  return {
    status: response.status,
    cost: response.headers.get("x-dragoman-cost"),
    body: await response.json(),
  }
}

const { key } = (await ask("boss", "/admin/keys", { name: "ann", dollars_per_month: 0.0005 })).body
const first = await ask(key, "/v1/responses", { model: "smart", input: "Hi" })
const input = [{ type: "function_call_output", call_id: first.body.output.at(-1).call_id, output: "RESULT" }]
const second = await ask(key, "/v1/responses", { model: "smart", input, previous_response_id: first.body.id })
const items = await ask(key, `/v1/responses/${second.body.id}/input_items`)
const overBudget = await ask(key, "/v1/responses", { model: "smart", input: "Hi" })
const { usage } = (await ask("boss", "/usage")).body
const { keys } = (await ask("boss", "/admin/keys")).body
await ask("boss", "/admin/keys/revoke", { name: "ann" })
const converse = { messages: [{ role: "user", content: [{ text: "Hi" }] }] }

const losses = new Losses()
const request = new OpenAIChatAdapter().parseRequest(
  { body: { messages: [{ role: "user", content: "Hi" }], temperature: 1 } },
  losses,
)
const call = new AnthropicAdapter().formatRequest(
  request,
  { model: "m", quirks: { max_output: 77, max_temperature: 0.5 } },
  losses,
)

console.log(
  JSON.stringify({
    costs: [first.cost, second.cost],
    items: items.body.data.map(({ type }: { type: string }) => type),
    overBudget: [overBudget.status, overBudget.body.error.code],
    usage: usage.map(({ day, ...row }: { day: string }) => row),
    spent: keys.at(-1).spent.dollars_this_month,
    revoked: (await ask(key, "/v1/models")).status,
    bedrock: (await ask("boss", "/model/smart/converse", converse)).body.stopReason,
    logged: log.filter((entry) => entry.key === "ann").length > 0,
    quirks: { body: call.body, losses: losses.list() },
  }),
)
