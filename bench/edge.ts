import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { CLI, familyOf, Program, scratchFolder } from "../test/support/processes.js"
import { setup as makeScratch } from "../test/support/scratch.js"
import { startBareWorker } from "../test/support/worker.js"
import { cpuMicroseconds, figure, median, printTable } from "./figures.js"
import { asker, type Workload } from "./proxy/load.js"
import { KEY, providersToml } from "./proxy/proxies.js"
import { startUpstream } from "./proxy/upstream.js"
import { bodyMaker } from "./proxy/wire.js"

const ROUNDS = { warm: 200, timed: 200, aborts: 10 }
const SMALL: Workload = { title: "small request", bytes: 0, stream: true, chunks: 5, gapMs: 0, together: 1 }
const AGENT: Workload = { ...SMALL, title: "200 KB agent request", bytes: 200_000 }
const WAY = { client: "anthropic", model: "m" } as const
const DRAGOMAN_TUNNEL_TOKEN = "a-dummy-token"

const removeScratch = makeScratch()
const upstream = await startUpstream()
const worker = await startBareWorker({ DRAGOMAN_TUNNEL_TOKEN, DRAGOMAN_API_KEY: KEY })
const home = scratchFolder()
writeFileSync(join(home, "dragoman.toml"), `${providersToml(upstream.url)}[models.m]\nprovider = "o"`)
const machine = new Program(process.execPath, [CLI, "serve", "--port", "0", "--edge", worker.url], {
  DRAGOMAN_HOME: home,
  DRAGOMAN_TUNNEL_TOKEN,
})

/** From the client's hanging up to the upstream's seeing it. */
async function abortMs(gapMs: number): Promise<number> {
  const closed = new Promise((resolve) =>
    upstream.server.once("request", (_, response) => response.once("close", resolve)),
  )
  const hangUp = new AbortController()
  const body = bodyMaker(WAY.client, WAY.model, 0, true)({ mark: "abort", chunks: 10_000, gapMs })
  await fetch(`${worker.url}/v1/messages`, {
    method: "POST",
    headers: { "x-api-key": KEY },
    body,
    signal: hangUp.signal,
  })
  await sleep(100 + Math.random() * 400)
  const began = performance.now()
  hangUp.abort()
  await closed
  return performance.now() - began
}

try {
  const [, direct = ""] = await machine.until(() => /listening on (\S+).* is up/s.exec(machine.output))
  // One process holds the Worker, both Durable Objects and their storage, so its CPU time is an upper bound.
  const runtime =
    familyOf(process.pid).findLast((id) => readFileSync(`/proc/${id}/comm`, "utf8").startsWith("workerd")) ??
    0
  const rows: string[][] = []
  for (const workload of [SMALL, AGENT]) {
    const ways = [direct, worker.url].map((url) => ({
      ask: asker(url, WAY, workload),
      times: [] as number[],
    }))
    let cpu = 0
    for (let round = -ROUNDS.warm; round < ROUNDS.timed; round++) {
      if (round === 0) cpu = cpuMicroseconds(runtime)
      for (const { ask, times } of ways) times.push((await ask()).firstMs)
      // The work after a reply, such as recording its usage, would otherwise delay the next request.
      await sleep(15)
    }
    cpu = (cpuMicroseconds(runtime) - cpu) / ROUNDS.timed / 1000
    const [without = 0, through = 0] = ways.map(({ times }) => median(times.slice(ROUNDS.warm)))
    rows.push([workload.title, ...[without, through, through - without, cpu].map(figure)])
  }
  printTable("First token, and CPU", ["ms", "direct", "through the Worker", "added", "CPU of workerd"], rows)
  const aborts: string[][] = []
  for (const [title, gapMs] of [
    ["while tokens flow", 20],
    ["in a silence", 5000],
  ] as const) {
    const times: number[] = []
    for (let round = 0; round < ROUNDS.aborts; round++) times.push(await abortMs(gapMs))
    aborts.push([title, figure(median(times)), figure(Math.max(...times))])
  }
  printTable("From an abort to the end of generation", ["ms", "median", "slowest"], aborts)
} finally {
  await Promise.all([machine.stop("SIGKILL"), worker.stop()])
  upstream.server.close().closeAllConnections()
  removeScratch()
}
