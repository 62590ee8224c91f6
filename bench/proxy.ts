import { availableParallelism, cpus } from "node:os"
import { setTimeout as sleep } from "node:timers/promises"
import { parseArgs } from "node:util"
import { request } from "undici"
import { freePort, type Program } from "../test/support/processes.js"
import { setup as makeScratch } from "../test/support/scratch.js"
import { cpuMicroseconds, figure, median, printTable, residentMb } from "./figures.js"
import { asker, keepAsking, type Workload } from "./proxy/load.js"
import { baselineIn, type Contender, DRAGOMAN, installedPeers, PIPE } from "./proxy/proxies.js"
import { startUpstream } from "./proxy/upstream.js"
import type { Protocol } from "./proxy/wire.js"

const SHORT = { bytes: 0, stream: true, chunks: 5, gapMs: 0, together: 1 }
const WORKLOADS: Workload[] = [
  { ...SHORT, title: "small request", stream: false },
  { ...SHORT, title: "small request, 32 at once", stream: false, together: 32 },
  { ...SHORT, title: "200 KB agent request", bytes: 200_000 },
  { ...SHORT, title: "2 MB agent request", bytes: 2_000_000 },
  { ...SHORT, title: "500-chunk burst, a chunk", chunks: 500 },
  { ...SHORT, title: "chunks 4 ms apart, a chunk", chunks: 200, gapMs: 4, together: 4 },
]
const DIRECTIONS: Record<Protocol, string> = {
  "openai-chat": "Anthropic to OpenAI",
  anthropic: "OpenAI to Anthropic",
}
const STARTS = 9

const { values: flags } = parseArgs({
  options: {
    rounds: { type: "string", default: "5" },
    seconds: { type: "string", default: "0.6" },
    alone: { type: "boolean", default: false },
    baseline: { type: "string" },
    only: { type: "string", default: "" },
  },
})
const baseline = flags.baseline ? [baselineIn(flags.baseline)] : []
const sampleMs = Number(flags.seconds) * 1000

interface Running {
  proxy: Contender
  program: Program
  id: number
  url: string
  readyMs: number
}

const removeScratch = makeScratch()
const upstream = await startUpstream()
const programs: Program[] = []

async function start(proxy: Contender): Promise<Running> {
  const port = await freePort()
  const url = `http://127.0.0.1:${port}`
  const began = performance.now()
  const program = proxy.start(port, upstream.url)
  programs.push(program)
  const ready = (): Promise<boolean> =>
    request(url + proxy.health).then(
      ({ statusCode, body }) => body.dump().then(() => statusCode === 200),
      () => false,
    )
  await program.until(ready, 120, 2)
  return { proxy, program, id: program.child.pid ?? 0, url, readyMs: performance.now() - began }
}

/** CPU, time and throughput of one workload, for each proxy that can serve it. The proxies take turns. */
async function measure(
  all: Running[],
  protocol: Protocol,
  workload: Workload,
): Promise<Record<"cpu" | "ms" | "rate", number>[]> {
  const perChunk = workload.chunks > SHORT.chunks ? workload.chunks : 1
  // The first workload also gives the compilers their time.
  const entrants = all.map(({ proxy, url, id }) => ({
    id,
    ask: asker(url, proxy.setups(upstream.url)[protocol] ?? { client: protocol, model: "" }, workload),
    samples: { cpu: [] as number[], ms: [] as number[], rate: [] as number[] },
  }))
  for (const { ask } of entrants)
    await keepAsking(ask, workload.together, (workload === WORKLOADS[0] ? 16 : 3) * sampleMs)
  for (let round = 0; round < Number(flags.rounds); round++) {
    for (const { id, ask, samples } of round % 2 ? entrants.toReversed() : entrants) {
      const [cpu, began] = [cpuMicroseconds(id), performance.now()]
      const times = await keepAsking(ask, workload.together, sampleMs)
      samples.rate.push((times.length * 1000) / (performance.now() - began))
      // What it does after the last reply, such as logging, is its cost too.
      await sleep(30)
      samples.cpu.push((cpuMicroseconds(id) - cpu) / times.length / perChunk)
      samples.ms.push(median(times))
    }
  }
  return entrants.map(({ samples }) => ({
    cpu: median(samples.cpu),
    ms: median(samples.ms),
    rate: median(samples.rate),
  }))
}

function cheaperThan(peers: number[], own: number): string {
  return peers.length > 0 ? `${(Math.min(...peers) / own).toFixed(1)}×` : "–"
}

async function compare(running: Running[], protocol: Protocol): Promise<void> {
  const all = running.filter(({ proxy }) => proxy.setups(upstream.url)[protocol])
  const [cpuRows, otherRows] = [[] as string[][], [] as string[][]]
  for (const workload of WORKLOADS.filter(({ title }) => title.startsWith(flags.only))) {
    const results = await measure(all, protocol, workload)
    const [own = 0, pipe = 0, ...peers] = results.map(({ cpu }) => cpu)
    const ratios = [
      `${(own / pipe).toFixed(2)}×`,
      flags.baseline ? `${(own / (peers[0] ?? 0)).toFixed(2)}×` : cheaperThan(peers, own),
    ]
    cpuRows.push([workload.title, ...[own, pipe, ...peers].map(figure), ...ratios])
    if (workload.chunks > SHORT.chunks) continue
    if (workload.together > 1) {
      otherRows.push([
        `requests a second, ${workload.together} at once`,
        ...results.map(({ rate }) => figure(rate)),
      ])
      continue
    }
    const direct = median(
      await keepAsking(asker(upstream.url, { client: protocol, model: "m" }, workload), 1, sampleMs),
    )
    otherRows.push([`ms added to a ${workload.title}`, ...results.map(({ ms }) => figure(ms - direct))])
  }
  const names = all.map(({ proxy }) => proxy.name)
  printTable(
    `${DIRECTIONS[protocol]}: CPU`,
    ["µs", ...names, "of the pipe", flags.baseline ? "of the baseline" : "cheaper than any peer"],
    cpuRows,
  )
  printTable(`${DIRECTIONS[protocol]}: time`, ["", ...names], otherRows)
}

try {
  console.log(`${cpus()[0]?.model}, ${availableParallelism()} threads, Node ${process.version}`)
  const starts = new Map([DRAGOMAN, PIPE, ...baseline].map((proxy) => [proxy, [] as number[]]))
  for (let round = 0; round < STARTS; round++) {
    for (const [proxy, times] of starts) {
      const { program, readyMs } = await start(proxy)
      times.push(readyMs)
      await program.stop()
    }
  }
  const running: Running[] = []
  for (const proxy of [DRAGOMAN, PIPE, ...(flags.alone || flags.baseline ? baseline : installedPeers())])
    running.push(await start(proxy))
  await sleep(2000)
  const idle = running.map(({ id }) => figure(residentMb(id)))
  for (const protocol of ["openai-chat", "anthropic"] as const) await compare(running, protocol)
  printTable(
    "Start-up and memory",
    ["", ...running.map(({ proxy }) => proxy.name)],
    [
      [
        "ms until ready",
        ...running.map(({ proxy, readyMs }) => figure(median(starts.get(proxy) ?? [readyMs]))),
      ],
      ["MB when idle", ...idle],
      ["MB straight after the load", ...running.map(({ id }) => figure(residentMb(id)))],
    ],
  )
} finally {
  await Promise.all(programs.map((program) => program.stop("SIGKILL")))
  upstream.server.close().closeAllConnections()
  removeScratch()
}
