// A small model server for a `command`. As vLLM does, it refuses any name but its model's, and a request without the
// key in VLLM_API_KEY. As llama-server does, it answers 503 while it loads. Its answer describes how it was run.

import { spawn } from "node:child_process"
import { createServer } from "node:http"
import { text } from "node:stream/consumers"
import { parseArgs } from "node:util"

const { values: flags } = parseArgs({
  strict: false,
  options: Object.fromEntries(
    ["port", "model", "fail", "loading-polls", "hold"].map((name) => [name, { type: "string" }]),
  ),
})
if (flags.fail) {
  console.log("reading the weights")
  console.error(`${flags.fail} ${process.env.LOGIN_TOKEN ?? ""}`)
  process.exit(3)
}

/** A worker that leaves its parent's process group, as some servers' do. A stubborn one ignores SIGTERM. */
const WORKER = `${flags.stubborn ? "process.on('SIGTERM', () => {});" : ""} setTimeout(() => {}, 120_000)`
const worker = flags.worker && spawn(process.execPath, ["-e", WORKER], { detached: true, windowsHide: true })

let loadingPolls = Number(flags["loading-polls"] ?? 2)
const cachedPrompts = new Set()

function chat(body) {
  if ("logit_bias" in body) return [400, { error: { message: "Unsupported parameter: 'logit_bias'" } }]
  const prompt = JSON.stringify([flags.salts && body.cache_salt, body.messages])
  const usage = {
    prompt_tokens: 9,
    completion_tokens: 1,
    prompt_tokens_details: { cached_tokens: cachedPrompts.has(prompt) ? 9 : 0 },
  }
  cachedPrompts.add(prompt)
  const { pid, argv, env } = process
  const content = JSON.stringify({
    pid,
    worker: worker?.pid,
    args: argv.slice(2),
    env,
    cwd: process.cwd(),
    body,
  })
  return [
    200,
    { choices: [{ index: 0, message: { role: "assistant", content }, finish_reason: "stop" }], usage },
  ]
}

const ROUTES = {
  "/v1/models": () => [200, { data: [{ id: flags.model, max_model_len: 777 }] }],
  "/v1/chat/completions": chat,
  "/v1/embeddings": () => [200, { data: [{ index: 0, embedding: [0.6, 0.8] }], usage: { prompt_tokens: 2 } }],
  "/v1/rerank": () => [200, { results: [{ index: 0, relevance_score: 0.5 }] }],
  "/v1/audio/speech": ({ input }) => [200, { spoken: input }],
}

function answer({ url, headers }, body) {
  if (loadingPolls-- > 0) return [503, { error: { message: "Loading model" } }]
  if (!ROUTES[url]) return [404, { error: { message: "Not found" } }]
  if (headers.authorization !== `Bearer ${process.env.VLLM_API_KEY}`) return [401, { error: "Unauthorized" }]
  if (flags.model && body && body.model !== flags.model)
    return [404, { error: { message: `The model ${body.model} does not exist.` } }]
  return ROUTES[url](body)
}

createServer(async (request, response) => {
  const sent = await text(request)
  // The first request that has the text of --hold gets no answer.
  if (flags.hold && sent.includes(flags.hold)) return void delete flags.hold
  const [status, body] = answer(request, sent && JSON.parse(sent))
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body))
}).listen(Number(flags.port ?? process.env.SERVER_PORT), "127.0.0.1")
