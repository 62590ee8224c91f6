import assert from "node:assert/strict"
import { copyFileSync, statSync, truncateSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import OpenAI from "openai"
import { randomModel } from "../../test/support/models.js"
import { CLI, familyOf, freePort, Program, scratchFolder } from "../../test/support/processes.js"
import { figure, median, printTable } from "../figures.js"

// Users who swap models, edit them, hang up and send too much share one server with a user who does none of that.

const SECONDS = 45
/** Waiting behind another user's endless stream would exceed this. A few model loads on a busy machine do not. */
const SLOWEST_FIRST_TOKEN_MS = 30_000

const home = scratchFolder()
const path = await randomModel(join(home, "model.gguf"), { width: 128, layers: 4, context: 8192 })
const truncated = join(home, "truncated.gguf")
copyFileSync(path, truncated)
truncateSync(truncated, statSync(path).size >> 1)

function configure(temperature: number): void {
  const tables = Object.entries({ main: path, second: path, third: path, truncated }).map(
    ([name, file]) =>
      `[models.${name}]\ngguf = '${file}'\nthreads = 1\ntemperature = ${name === "second" ? temperature : 1}`,
  )
  writeFileSync(join(home, "dragoman.toml"), ["[server]\nmax_loaded = 2", ...tables].join("\n"))
}

configure(1)
const url = `http://127.0.0.1:${await freePort()}`
const server = new Program(process.execPath, [CLI, "serve", "--port", new URL(url).port], {
  DRAGOMAN_HOME: home,
})
const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: "none", maxRetries: 0 })

/** A grammar dictates the answer, so that it can be checked. Returns the milliseconds until its first token. */
async function ask(model: string, prompt: string, answer: string, signal?: AbortSignal): Promise<number> {
  const began = performance.now()
  const extensions = { grammar: `root ::= "${answer}"`, enable_thinking: false }
  const stream = await client.chat.completions.create(
    { model, messages: [{ role: "user", content: prompt }], stream: true, ...extensions },
    { signal },
  )
  let [text, firstMs] = ["", 0]
  for await (const { choices } of stream) {
    text += choices[0]?.delta.content ?? ""
    if (text) firstMs ||= performance.now() - began
  }
  assert.equal(text, signal?.aborted ? answer.slice(0, text.length) : answer)
  return firstMs
}

const filler = (turn: number, length: number): string => `${turn} `.repeat(length).slice(0, length)
const firstTokens: number[] = []

/** Each user repeats its turn, with a pause in between. */
const USERS: Record<string, { pauseMs: number; turn(n: number): Promise<unknown> }> = {
  "well-behaved": {
    pauseMs: 100,
    turn: async (n) => firstTokens.push(await ask("main", `${filler(7, 1000)} Turn ${n}`, `Answer ${n}.`)),
  },
  "alternates between two other models": {
    pauseMs: 2000,
    turn: (n) =>
      Promise.all([0, 1, 2, 3].map((at) => ask(at % 2 ? "third" : "second", "Hi", filler(n + at, 200)))),
  },
  "hangs up while loading, in prefill or in an answer": {
    pauseMs: 300,
    async turn(n) {
      const signal = AbortSignal.timeout(20 + ((n * 397) % 1500))
      await ask(n % 3 ? "main" : "third", filler(n, n % 2 ? 5000 : 50), filler(n, 3000), signal).catch(
        (error) => assert.ok(error instanceof OpenAI.APIUserAbortError, error),
      )
    },
  },
  "edits a model's settings": { pauseMs: 7000, turn: async (n) => configure((n % 10) / 10) },
  "asks for a truncated model": {
    pauseMs: 500,
    turn: () => assert.rejects(ask("truncated", "Hi", "Hi"), /could not be loaded/),
  },
  "sends 8 MB to embed": {
    pauseMs: 3000,
    turn: (n) =>
      assert.rejects(client.embeddings.create({ model: "main", input: filler(n, 8e6) }), { status: 400 }),
  },
}

try {
  await server.answering(`${url}/health`)
  const endsAt = performance.now() + SECONDS * 1000
  const turns = await Promise.all(
    Object.entries(USERS).map(async ([name, { pauseMs, turn }]) => {
      let count = 0
      for (; performance.now() < endsAt; await sleep(pauseMs)) await turn(count++)
      return [name, String(count)]
    }),
  )
  printTable(`The engine for ${SECONDS} seconds, every reply right`, ["user", "turns"], turns)
  const slowest = Math.max(...firstTokens)
  printTable(
    "The well-behaved user's first token",
    ["median ms", "slowest ms", "models loaded meanwhile"],
    [[figure(median(firstTokens)), figure(slowest), String(server.output.match(/^Loaded /gm)?.length)]],
  )
  assert.ok(slowest < SLOWEST_FIRST_TOKEN_MS, "The well-behaved user was stalled")
  const processes = familyOf(server.child.pid ?? 0)
  assert.equal(await server.stop(), 0)
  for (const id of processes) assert.throws(() => process.kill(id, 0), "A process was left behind")
} finally {
  await server.stop("SIGKILL")
}
