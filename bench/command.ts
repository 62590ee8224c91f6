import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { CLI, freePort, PEERS, Program, scratchFolder } from "../test/support/processes.js"
import { PULLED_SERVER } from "../test/support/pulled.js"
import { setup as makeScratch } from "../test/support/scratch.js"
import { figure, median, printTable } from "./figures.js"

// What a model's `command` costs, beside starting and calling the same llama-server by hand.

const ROUNDS = 9
const REQUESTS = 50
const SETTLE_MS = 4000
const MODEL = join(PEERS, "home/models/HuggingFaceTB/SmolLM2-135M-Instruct/SmolLM2-135M-Instruct-Q8_0.gguf")
const ROWS = {
  first: "the first request, which starts the server",
  again: "a request that starts it again",
  warm: "a request to the running server",
}

type Times = Record<keyof typeof ROWS, number[]>

const flagsFor = (port: string): string[] => [
  ...["--model", MODEL, "--port", port],
  ...["--threads", "1", "--ctx-size", "1024"],
]

async function post(url: string, body: object): Promise<void> {
  const headers = { "content-type": "application/json" }
  const reply = await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })
  const text = await reply.text()
  if (!reply.ok) throw new Error(text)
}

function askForOneToken(url: string): Promise<void> {
  const messages = [{ role: "user", content: "What is the capital of France?" }]
  return post(`${url}/v1/chat/completions`, { model: "m", messages, max_tokens: 1, stream: true })
}

async function timed<Result>(times: number[], work: () => Promise<Result>): Promise<Result> {
  const start = performance.now()
  const result = await work()
  times.push(performance.now() - start)
  return result
}

async function startByHand(): Promise<{ url: string; program: Program }> {
  const port = await freePort()
  const url = `http://127.0.0.1:${port}`
  const program = new Program(PULLED_SERVER, flagsFor(String(port)))
  await program.answering(`${url}/health`)
  await askForOneToken(url)
  return { url, program }
}

async function startDragoman(): Promise<{ url: string; program: Program }> {
  const home = scratchFolder()
  const command = JSON.stringify([PULLED_SERVER, ...flagsFor("{port}")])
  writeFileSync(join(home, "dragoman.toml"), `[models.m]\ncommand = ${command}\nmemory_gb = 0.3`)
  const program = new Program(process.execPath, [CLI, "serve", "--port", "0"], { DRAGOMAN_HOME: home })
  return { program, url: await program.until(() => /listening on (\S+)\n/.exec(program.output)?.[1]) }
}

const removeScratch = makeScratch()
const byHand: Times = { first: [], again: [], warm: [] }
const asCommand: Times = { first: [], again: [], warm: [] }
for (let round = 0; round < ROUNDS; round++) {
  const dragoman = await startDragoman()
  // A new server asks the engine for the GPU's size, which would slow either start.
  await sleep(SETTLE_MS)
  await (await timed(byHand.first, startByHand)).program.stop()
  await timed(asCommand.first, () => askForOneToken(dragoman.url))
  await post(`${dragoman.url}/api/generate`, { model: "m", keep_alive: 0 })
  await dragoman.program.until(() => dragoman.program.output.includes("Unloaded m"))
  const server = await timed(byHand.again, startByHand)
  await timed(asCommand.again, () => askForOneToken(dragoman.url))
  for (let request = 0; request < REQUESTS; request++) {
    await timed(byHand.warm, () => askForOneToken(server.url))
    await timed(asCommand.warm, () => askForOneToken(dragoman.url))
  }
  await Promise.all([server.program.stop(), dragoman.program.stop()])
}
removeScratch()

const rows = (Object.keys(ROWS) as (keyof Times)[]).map((row) => {
  const added = asCommand[row].map((time, at) => time - (byHand[row][at] as number))
  return [ROWS[row], ...[byHand[row], asCommand[row], added].map((times) => figure(median(times)))]
})
printTable("One streamed token, as medians", ["ms", "by hand", "as a command", "added"], rows)
