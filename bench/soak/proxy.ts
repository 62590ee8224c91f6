import assert from "node:assert/strict"
import { fork } from "node:child_process"
import { once } from "node:events"
import { readdirSync, readlinkSync, writeFileSync } from "node:fs"
import { Agent, type IncomingMessage, request } from "node:http"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { CLI, scratchFolder } from "../../test/support/processes.js"
import { figure, printTable, residentMb } from "../figures.js"
import { providersToml } from "../proxy/proxies.js"
import { startUpstream } from "../proxy/upstream.js"
import { answerTo, bodyMaker, DIALECTS, textOf } from "../proxy/wire.js"

const STREAMS = 1000
const WAVES = 5
const HELD = 20
/** How much the heap may grow. A leak of half a kilobyte a stream would exceed it. */
const HEAP_SLACK_MB = 2
/** Lets this script ask the server what it holds once all garbage is gone. */
const HEAP_PROBE = `data:text/javascript,process.on("message", () => { gc(); gc(); const { heapUsed, external } = process.memoryUsage(); process.send({ mb: (heapUsed + external) / 1e6 }) })`

const WAYS = [
  ["anthropic", "o/m"],
  ["openai-chat", "a/m"],
  ["anthropic", "a/m"],
  ["openai-chat", "o/m"],
] as const
const agent = new Agent({ keepAlive: false })

/** No stream goes past its first word until all of its wave are open. */
let allOpen = Promise.resolve()
let openGate = (): void => {}
const upstream = await startUpstream(() => allOpen)
const home = scratchFolder()
writeFileSync(join(home, "dragoman.toml"), providersToml(upstream.url))
const server = fork(CLI, ["serve", "--port", "0"], {
  execArgv: ["--expose-gc", "--import", HEAP_PROBE],
  env: { DRAGOMAN_HOME: home },
  stdio: ["ignore", "ignore", "inherit", "ipc"],
})
const id = server.pid ?? 0
const [{ url }] = await once(server, "message")

let [open, mostOpen] = [0, 0]

async function stream(mark: string, at: number): Promise<"whole" | "abandoned"> {
  const [client, model] = WAYS[at % WAYS.length] ?? WAYS[0]
  const order = { mark, chunks: 60, gapMs: 50 }
  const sent = request(url + DIALECTS[client].path, { method: "POST", agent }).end(
    bodyMaker(client, model, 0, true)(order),
  )
  const [reply] = (await once(sent, "response")) as [IncomingMessage]
  mostOpen = Math.max(mostOpen, ++open)
  if (open === STREAMS) openGate()
  let text = ""
  // Every tenth is dropped, each at another point.
  const leaveAt = at % 10 === 3 ? ` w${20 + (at % 37)}"` : undefined
  for await (const piece of reply) {
    text += piece
    if (leaveAt && text.includes(leaveAt)) break
  }
  open--
  const [got, wanted] = [textOf(text.slice(0, text.lastIndexOf("\n\n"))), answerTo(order)]
  assert.equal(got, leaveAt ? wanted.slice(0, Math.max(got.length, mark.length)) : wanted)
  return leaveAt ? "abandoned" : "whole"
}

function sockets(): number {
  const links = readdirSync(`/proc/${id}/fd`).map((file) => readlinkSync(`/proc/${id}/fd/${file}`))
  return links.filter((link) => link.startsWith("socket:")).length
}

async function liveMb(): Promise<number> {
  server.send("heap")
  return (await once(server, "message"))[0].mb
}

/** What the server holds for each request of this size while its answer streams. */
async function heldMb(bytes: number): Promise<number> {
  const before = await liveMb()
  const body = bodyMaker("anthropic", "o/m", bytes, true)({ mark: "held", chunks: 2, gapMs: 5000 })
  const sent = Array.from({ length: HELD }, () =>
    request(`${url}/v1/messages`, { method: "POST", agent }).end(body),
  )
  await Promise.all(sent.map((one) => once(one, "response")))
  const during = await liveMb()
  for (const one of sent) one.destroy()
  return (during - before) / HELD
}

/** Once its idle connections to the upstream have been closed, as a provider does after a while. */
async function atRest(): Promise<{ heap: number; sockets: number; resident: number }> {
  await sleep(1000)
  upstream.server.closeIdleConnections()
  await sleep(1000)
  return { heap: await liveMb(), sockets: sockets(), resident: residentMb(id) }
}

try {
  const fresh = await atRest()
  const waves = []
  for (let wave = 1; wave <= WAVES; wave++) {
    mostOpen = 0
    allOpen = new Promise((resolve) => (openGate = resolve))
    const ends = await Promise.all(
      Array.from({ length: STREAMS }, (_, at) => stream(`wave${wave}stream${at}`, at)),
    )
    waves.push({ mostOpen, abandoned: ends.filter((end) => end === "abandoned").length, ...(await atRest()) })
  }
  printTable(
    `${WAVES} waves of ${STREAMS} streams, every reply right`,
    ["", "open at once", "abandoned", "sockets after", "live MB after", "resident MB after"],
    [{ mostOpen: 0, abandoned: 0, ...fresh }, ...waves].map((wave, at) => [
      at > 0 ? `wave ${at}` : "fresh",
      ...[wave.mostOpen, wave.abandoned, wave.sockets].map(String),
      ...[wave.heap, wave.resident].map(figure),
    ]),
  )
  const held = [await heldMb(200_000), await heldMb(2_000_000)]
  printTable("Live MB for each open request", ["200 KB", "2 MB"], [held.map(figure)])
  // The first wave loads and compiles code, and fills the inspector. That is the baseline for memory.
  const baseline = waves[0]?.heap ?? 0
  for (const wave of waves) {
    assert.equal(wave.sockets, fresh.sockets, "Sockets were left open")
    assert.ok(wave.heap <= baseline + HEAP_SLACK_MB, "Memory did not return to its baseline")
  }
} finally {
  server.kill("SIGKILL")
  upstream.server.close().closeAllConnections()
}
